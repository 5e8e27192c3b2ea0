"""Train across simulated sites, and compare with each site alone and with pooled rows.

Without DATA, four banks that differ are generated, or as many as --clients says.

example:
  fedfair simulate applications.csv --label fraud --group 'age>=50' --clients 3 --out out
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fedfair import progress
from fedfair.commands.arguments import (
    add_data,
    add_options,
    add_study_output,
    add_test_file,
    given,
)
from fedfair.options.simulation import SimulationOptions, SiteOptions
from fedfair.options.training import Options

if TYPE_CHECKING:
    from fedfair.training.study import Study


def configure(parser: ArgumentParser) -> None:
    add_data(parser, "*")
    add_test_file(parser, for_each=True)
    add_options(parser, SimulationOptions, Options)
    add_study_output(parser)


def run(args: Namespace) -> None:
    from fedfair.api.simulation import simulate

    run_study(simulate, args, SimulationOptions)


def run_study(action: Callable[..., "Study"], args: Namespace, sites: type[SiteOptions]) -> None:
    places = {"test": args.test, "out": args.out, "overwrite": args.overwrite}
    with progress.shown():
        study = action(
            args.data or None, report=not args.no_report, **places, **given(args, sites, Options)
        )
    present_study(study, Path(args.out))


def present_study(study: "Study", out: Path) -> None:
    from fedfair.report.terminal import results_text

    written = [out / name for name in ("results.json", "model", "report.html", "consortium.json")]
    print(f"\n{results_text(study.document())}")
    print(f"\nWrote {', '.join(str(path) for path in written if path.exists())}")
