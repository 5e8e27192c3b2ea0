"""A hub's commands on sites in this process, which have not consented to exact sums."""

import json

from fedfair_server.cli import parser
from tests.deployment.folders import grid_of, new_consortium
from tests.samples import applicants

ROLES = ["--label", "fraud", "--group", "sex"]


class Consortium:
    def __init__(self, root, frames=None, **settings):
        frames = frames or [applicants(4000, seed) for seed in range(3)]
        self.root, self._outputs = root, 0
        self.hub, self.sites = new_consortium(root, frames, **{"exact": False} | settings)

    def run(self, command, *flags, restarting=False):
        """Its results, or None for a command that writes none."""
        self._outputs += 1
        self.out = self.root / f"out-{self._outputs}"
        flags = [*flags, *([] if command == "check" else ["--out", self.out])]
        args = parser().parse_args([command, str(self.hub.folder), *map(str, flags)])
        args.grid = grid_of(self.sites, restarting=restarting)
        args.run(args)
        return json.loads((self.out / "results.json").read_text()) if self.out.exists() else None

    def train(self, *flags):
        return self.run("train", *ROLES, "--no-report", *flags)

    def replace_rows(self, frames):
        for site, frame in zip(self.sites, frames, strict=False):
            frame.to_csv(site.files[0], index=False)
