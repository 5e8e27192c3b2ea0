"""The demo's banks as a real deployment, ending with each bank's own page.

    python -m simulations.demo_deployed --out out/demo-deployed

A hub and each bank are processes on this machine. They talk TLS over loopback, and the banks mask
their sums and add noise. Their rows and keys are deleted afterwards.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import fedfair
from fedfair.api.simulation import DEMO_BANKS, DEMO_ROWS
from fedfair.commands import exit_status
from fedfair.data.generator.banks import BANK
from fedfair.report.page import PAGE
from fedfair.report.results import RESULTS
from fedfair.report.results.stored import stored_results
from fedfair.report.terminal import results_text
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder, require_free
from fedfair_client.folder import SiteFolder
from simulations.processes import Programs, consortium_of, wait_until


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    parser.add_argument("--rows", type=int, default=DEMO_ROWS, help="(default: %(default)s)")
    parser.add_argument("--sites", type=int, default=DEMO_BANKS, help="(default: %(default)s)")
    parser.add_argument("--epsilon", type=float, help="as for fedfair-server train")
    args = parser.parse_args()
    return exit_status("demo", lambda: demonstrate(args))


def demonstrate(args: argparse.Namespace) -> None:
    require_free(args.out, overwrite=args.overwrite, marker=RESULTS)
    say(f"Generating {args.rows:,} rows for {args.sites} made-up banks.")
    rows = fedfair.generate(args.rows, sites=args.sites)
    banks = {f"{BANK}-{name}": own.drop(columns=BANK) for name, own in rows.groupby(BANK)}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        hub, sites = consortium_of(root, banks)
        say(f"Training across {len(sites)} processes, with the hub at {hub.invite.address}.")
        flags = [] if args.epsilon is None else ["--epsilon", args.epsilon]
        with Programs(root) as programs:
            clients = [programs.start("fedfair-client", "run", site.path) for site in sites]
            train = programs.start("fedfair-server", "train", hub.folder, "--out", "out", *flags)
            wait_until(lambda: train.poll() is not None, *clients, timeout=3600)
            if train.returncode:
                raise fedfair.FedfairError(f"The hub stopped:\n{train.output}")
        say(gather(root / "out", sites, args.out, overwrite=args.overwrite))


def gather(result: Path, sites: list[SiteFolder], out: Path, *, overwrite: bool) -> str:
    """Put the hub's result in `out`, with a folder for each site's. Return what to tell."""
    with new_folder(out, marker=RESULTS, overwrite=overwrite) as draft:
        lines = ["", f"== What the coordinator sees, in {out / PAGE} ==", "", keep(result, draft)]
        lines += ["", "Each bank wrote its own page, which the coordinator never sees:"]
        for site in sites:
            if not (pages := list(site.path.glob(f"runs/*/{PAGE}"))):
                raise fedfair.FedfairError(f"{site.name} could not finish the shared model.")
            keep(pages[0].parent, draft / site.name)
            shutil.copy(site.path / "audit.jsonl", draft / site.name)
            lines.append(f"  {out / site.name / PAGE}")
    return "\n".join(lines)


def keep(output: Path, folder: Path) -> str:
    """Copy it, and have it say that the rows are generated, which no site can know."""
    shutil.copytree(output, folder, dirs_exist_ok=True)
    document = json.loads((folder / RESULTS).read_text("utf-8"))
    document["data"]["generated"] = True
    (folder / RESULTS).write_text(json_text(document), "utf-8")
    fedfair.write_report(folder)
    with stored_results(folder) as results:
        return results_text(results)


def say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    sys.exit(main())
