"""The partner's ClientApp. The node's setting `site` names its folder.

`fedfair-client run` serves this app, and so does a stock `flower-supernode`.
"""

from functools import cache

from flwr.app import Context

from fedfair.errors import refusal
from fedfair.federation.apps import replying_app
from fedfair_client.folder import SiteFolder
from fedfair_client.partner import Partner


@cache
def _partner(folder: str) -> Partner:
    return Partner(SiteFolder(folder))


def _reply(received: bytes, context: Context) -> bytes:
    if "site" not in context.node_config:
        raise refusal("""This node has no site. Start it with --node-config 'site="FOLDER"'.""")
    return _partner(str(context.node_config["site"])).reply(received)


app = replying_app(_reply)
