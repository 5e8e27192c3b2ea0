"""The process that holds the SuperLink and its gateway: `python -m fedfair_server.superlink HUB`.

It writes one line of JSON that tells the coordinator how to reach it, and lives until its standard
input closes, so it never outlasts the coordinator, even one that is killed.
"""

import asyncio
import json
import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn

from fedfair.errors import FedfairError
from fedfair.federation import flower_internals as flower
from fedfair_server.gateway import Gateway
from fedfair_server.hub import Hub


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """A signal ends the process at once: there is no state to save."""
        yield


def _server(app: Any, **tls: Any) -> _Server:
    config = uvicorn.Config(
        app,
        lifespan="off",
        http="h11",  # It limits the size of the headers, which anyone may send.
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=60,
        **tls,
    )
    return _Server(config)


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise FedfairError(
            f"Could not listen on {host}, port {port}: {error.strerror}. Free that port, or "
            "change hub.toml."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


async def _serve(hub: Hub) -> None:
    public = _listening(hub.settings.listen, hub.settings.port)
    private = _listening("127.0.0.1", 0)
    link = flower.SuperLink()
    gateway = Gateway(link, hub.roster)
    tls = {"ssl_certfile": hub.folder / "server.pem", "ssl_keyfile": hub.folder / "server.key"}

    async def keep_run_alive() -> None:
        while True:
            link.keep_run_alive()
            await asyncio.sleep(5)

    _tell(
        port=private.getsockname()[1],
        token=link.token,
        run_id=link.run_id,
        names=list(gateway.names.items()),
    )
    await asyncio.gather(
        _server(gateway.for_sites, **tls).serve([public]),
        _server(gateway.for_coordinator).serve([private]),
        keep_run_alive(),
    )


def _tell(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def _end_with_coordinator() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_coordinator, daemon=True).start()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("fedfair").setLevel(logging.INFO)
    logging.getLogger("flwr").setLevel(logging.WARNING)
    try:
        asyncio.run(_serve(Hub(sys.argv[1])))
    except FedfairError as fault:
        _tell(fault=str(fault))
