"""Does balancing help? Each resampler with each model, over seeds, federated among three sites.

example: FEDFAIR_DATA=folder python -m simulations.resampling --balance label --out resampling
"""

import pandas as pd
from matplotlib.figure import Figure

import fedfair
from simulations.scripts import Output, real_file, script_parser

RESAMPLERS = "none,undersample,oversample,smote,svm-smote,vae,gan"
FIGURES = ["tpr_at_fpr", "fpr_ratio", "auc"]


def data_sets(quick: bool) -> dict[str, dict]:
    """Keywords of `fedfair.simulate`: generated rows, and the real data that is at hand."""
    sets = {"generated": {"data": fedfair.generate(5_000 if quick else 200_000)}}
    real = {
        "BAF": {"data": real_file("baf_balanced.csv.gz")},
        "credit": {
            "data": real_file("credit.csv.gz"),
            "label": "SeriousDlqin2yrs",
            "group": "age>=50",
        },
    }
    return sets | {name: given for name, given in real.items() if given["data"] and not quick}


def main(arguments: list[str] | None = None) -> None:
    parser = script_parser(__doc__)
    parser.add_argument("--model", default="xgboost,logistic")
    parser.add_argument("--balance", choices=["label", "group"], default="label")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args(arguments)
    output = Output(args, "resampling")
    options = {"arms": "federated", "fairness": "none", "resample": RESAMPLERS}
    options |= {"balance": args.balance, "model": args.model, "seeds": args.seeds}
    options |= {"model": "logistic", "rounds": 3, "seeds": 1} if args.quick else {}

    tables = []
    for name, data in data_sets(args.quick).items():
        tables.append(fedfair.simulate(**data, **options).table().assign(data=name))
        by_run = tables[-1].groupby(["model", "resample"], sort=False)[FIGURES]
        print(f"\n{name}", by_run.agg(["mean", "std"]).round(3).to_string(), sep="\n", flush=True)
    table = pd.concat(tables)[["data", "model", "resample", "seed", *FIGURES]]

    figure = Figure((5 * len(tables), 7), layout="constrained")
    panels = figure.subplots(2, len(tables), sharex=True, squeeze=False)
    for column, (name, runs) in zip(panels.T, table.groupby("data", sort=False), strict=True):
        for axes, shown in zip(column, FIGURES, strict=False):
            by_run = runs.groupby(["resample", "model"], sort=False)[shown]
            means, spreads = (part.unstack(sort=False) for part in (by_run.mean(), by_run.std()))
            means.plot.bar(ax=axes, yerr=spreads.fillna(0), title=name, ylabel=shown)
    output.write(figure, table)


if __name__ == "__main__":
    main()
