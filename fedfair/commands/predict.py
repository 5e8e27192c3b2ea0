"""Score new rows with a saved model: a `score` and a `flag` for each row, in order.

example:
  fedfair predict out/model applications.csv --out scores.csv
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fedfair.commands.arguments import add_accept_drift, add_output
from fedfair.errors import FedfairError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, such as out/model")
    parser.add_argument("data", metavar="DATA", help="the rows to score; no label is needed")
    add_accept_drift(parser)
    add_output(parser, "FILE", "a .csv, .csv.gz or .parquet file")


def run(args: Namespace) -> None:
    from fedfair import progress
    from fedfair.data.writing import write_table
    from fedfair.models.folder import load

    if Path(args.out).resolve() == Path(args.data).resolve():
        raise FedfairError(f"--out {args.out} is the data itself. Choose another name.")
    model, tally = load(args.model), Counter[str]()

    def chunks() -> Iterator[Any]:
        for chunk in model.score_in_chunks(args.data, accept_drift=args.accept_drift):
            tally.update(rows=len(chunk), flagged=int(chunk["flag"].sum()))
            progress.step(f"scored {tally['rows']:,} rows")
            yield chunk

    with progress.shown():
        write_table(chunks(), args.out, overwrite=args.overwrite)
    print(f"Scored {tally['rows']:,} rows and flagged {tally['flagged']:,}. Wrote {args.out}")
