"""Write synthetic bank-account applications, like the Bank Account Fraud (BAF) suite's.

The label is fraud_bool (about 1.1% of rows), and the groups are customer_age>=50 and the rest.

variants:
  base  BAF's own mix: 18% are 50 or older, with 2.3% fraud against 0.8%
  I     groups of 90% and 10%, with equal fraud rates
  II    equal groups, with 0.4% and 1.9% fraud
  III   equal groups; two more columns make the younger group's fraud easy to find
  IV    0.3% and 1.7% fraud in months 0 to 5, then 1.5% for both
  V     as III in months 0 to 5, after which the two columns are noise

With --sites, the column bank names banks that differ in size, fraud rate, age mix, proxies of age
and kinds of fraud, by as much as US states do in the census.

examples:
  fedfair generate --rows 1000000 --variant II --out applications.parquet
  fedfair generate --rows 300000 --sites 5 --rows-per-customer 3 --out banks.csv
"""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fedfair.commands.arguments import add_output

if TYPE_CHECKING:
    import pandas as pd


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rows", type=int, required=True, metavar="N", help="how many rows, up to a billion"
    )
    parser.add_argument(
        "--variant", default="base", help="one of those above (default: %(default)s)"
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="S",
        help="same seed, same rows (default: %(default)s)",
    )
    parser.add_argument(
        "--sites", type=int, metavar="N", help="share the rows among N banks that differ"
    )
    parser.add_argument(
        "--rows-per-customer",
        type=float,
        default=1,
        metavar="K",
        help="on average; above 1, customer_id says whose each row is (default: %(default)s)",
    )
    add_output(parser, "FILE", "a .csv or .parquet file")


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from fedfair.data.generator import generate_chunks
    from fedfair.data.generator.banks import BANK
    from fedfair.data.writing import write_table

    chunks = generate_chunks(
        args.rows,
        args.variant,
        args.seed,
        sites=args.sites,
        rows_per_customer=args.rows_per_customer,
    )
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    task = progress.add_task("Generating", total=args.rows)
    frauds = 0

    def counted() -> Iterator["pd.DataFrame"]:
        nonlocal frauds
        for chunk in chunks:
            yield chunk
            frauds += int(chunk["fraud_bool"].sum())
            progress.advance(task, len(chunk))

    with progress:
        write_table(counted(), args.out, overwrite=args.overwrite)
    print(f"Wrote {args.out} (rows: {args.rows:,}, frauds: {frauds:,}).")
    if args.sites:
        print(f"To make each bank a site, simulate it with --partition by:{BANK}.")
