"""Score new rows with a saved model: a `score` and a `flag` for each row, in order.

examples:
  fedfair predict out/model applications.csv --out scores.csv
  fedfair predict out/model applications.csv --id application_id --reasons 3 --out scores.csv
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fedfair import progress
from fedfair.commands.arguments import add_accept_drift, add_background, add_id, add_output
from fedfair.errors import FedfairError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, such as out/model")
    parser.add_argument("data", metavar="DATA", help="the rows to score; no label is needed")
    add_id(parser)
    parser.add_argument(
        "--reasons", metavar="N", type=int, help="add each flagged row's N strongest reasons"
    )
    add_background(parser)
    add_accept_drift(parser)
    add_output(parser, "FILE", "a .csv, .csv.gz or .parquet file")


def run(args: Namespace) -> None:
    from fedfair.api.prediction import predict_in_chunks
    from fedfair.data.writing import write_table

    if Path(args.out).resolve() == Path(args.data).resolve():
        raise FedfairError(f"--out {args.out} is the data itself. Choose another name.")
    scored = predict_in_chunks(
        args.model, args.data, args.id, args.reasons, args.background, args.accept_drift
    )
    tally = Counter[str]()

    def chunks() -> Iterator[Any]:
        for chunk in scored:
            tally.update(rows=len(chunk), flagged=int(chunk["flag"].sum()))
            progress.step(f"scored {tally['rows']:,} rows")
            yield chunk

    with progress.shown():
        write_table(chunks(), args.out, overwrite=args.overwrite)
    print(f"Scored {tally['rows']:,} rows and flagged {tally['flagged']:,}. Wrote {args.out}")
