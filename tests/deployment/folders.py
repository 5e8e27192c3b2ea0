"""A hub and its sites on disk, and a toy question to ask them."""

import json

import numpy as np
from scipy.stats import chisquare

from fedfair.federation.apps import replying_app
from fedfair.federation.in_process import InProcessGrid
from fedfair.federation.questions import Question, ask
from fedfair_client.folder import SiteFolder
from fedfair_client.partner import Partner
from fedfair_server.consortium import meeting
from fedfair_server.hub import Hub
from simulations.processes import free_port

NAMES = ("north", "south", "west")


class Histogram(Question):
    column: str = "amount"
    bins: int = 8

    def answer(self, site):
        values = site.table.numbers(self.column).astype(np.int64) % self.bins
        return {"counts": np.bincount(values, minlength=self.bins), "rows": np.array(len(values))}


def histograms(*sizes, column="amount"):
    results = []
    for bins in sizes:
        total = yield from ask(Histogram(column=column, bins=bins))
        results.append(total["counts"].tolist())
    return results


def new_site(root, hub, name, frame=None, **settings):
    data = root / f"{name}.csv"
    if frame is None:
        data.write_text("amount,age,fraud\n" + "".join(f"{n},{20 + n},0\n" for n in range(12)))
    else:
        frame.to_csv(data, index=False)
    return SiteFolder.create(
        root / name, hub.folder / "invite.toml", name, data, **{"exact": True} | settings
    )


def new_consortium(root, frames=(None, None, None), **settings):
    hub = Hub.create(root / "hub", "127.0.0.1", free_port())
    named = zip(NAMES, frames, strict=False)
    sites = [new_site(root, hub, name, frame, **settings) for name, frame in named]
    hub.admit([site.path / "card.toml" for site in sites])
    return hub, sites


def grid_of(sites, *, restarting=False):
    """These sites' programs, in this process. `restarting` gives each message to a new one."""
    partners = [Partner(site) for site in sites]

    def reply(received, context):
        index = context.node_id - 2
        partner = Partner(SiteFolder(sites[index].path)) if restarting else partners[index]
        return partner.reply(received)

    return InProcessGrid(replying_app(reply), range(2, 2 + len(sites)))


def gathered(hub, sites, options=None, *, restarting=False):
    return meeting(hub, "train", options, wait=5, grid=grid_of(sites, restarting=restarting))


def run(hub, sites, exchange=None, **settings):
    with gathered(hub, sites, **settings) as consortium:
        return consortium.run(exchange or histograms(8))


def log_of(site):
    return [json.loads(line) for line in (site.path / "audit.jsonl").read_text().splitlines()]


def is_uniform(numbers):
    by_position = np.ascontiguousarray(numbers).view(np.uint8).reshape(-1, 8).T
    return all(chisquare(np.bincount(part, minlength=256)).pvalue > 1e-9 for part in by_position)


def model_files(out, *patterns):
    """Every file of every model under `out`, by its relative path. A card names its run."""
    files = [file for each in patterns or ("model/*", "runs/*/*") for file in out.glob(each)]
    files = [file for file in files if file.stem != "card"]
    assert files
    return {str(file.relative_to(out)): file.read_bytes() for file in files}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
