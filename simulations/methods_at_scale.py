"""Time each resampler, SURE and the projection with boosted trees, among three simulated sites.

example: python -m simulations.methods_at_scale --rows 1000000 --out scale
"""

import time

import pandas as pd
from matplotlib.figure import Figure

import fedfair
from simulations.scripts import Output, script_parser

METHODS = {
    "none": {},
    **{
        name: {"resample": name}
        for name in ("undersample", "oversample", "smote", "svm-smote", "vae", "gan")
    },
    "sure": {"fairness": "sure"},
    "leace": {"fairness": "nullspace"},
    "inlp": {"fairness": "nullspace", "eraser": "inlp"},
}


def measure(rows: pd.DataFrame, model: str, method: str) -> dict[str, object]:
    options, started = {"fairness": "none"} | METHODS[method], time.process_time()
    (run,) = fedfair.simulate(rows, arms="federated", model=model, **options).runs
    times = {"seconds": run.seconds, "cpu_seconds": round(time.process_time() - started, 2)}
    figures = {name: run.test[name] for name in ("tpr_at_fpr", "fpr_ratio", "auc")}
    return {"method": method, **times, "rounds": run.rounds, **figures}


def main(arguments: list[str] | None = None) -> None:
    parser = script_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--model", default="xgboost")
    args = parser.parse_args(arguments)
    output = Output(args, "methods_at_scale")
    rows = fedfair.generate(5_000 if args.quick else args.rows)
    methods = ["none", "smote", "sure"] if args.quick else list(METHODS)
    for method in [] if args.quick else methods:  # Imports and compilation are not timed.
        measure(rows[:5_000], args.model, method)
    table = pd.DataFrame([measure(rows, args.model, method) for method in methods])
    print(f"{len(rows):,} rows", table.round(3).to_string(index=False), sep="\n")

    axes = Figure().subplots()
    table.plot.barh("method", "seconds", ax=axes, legend=False, title=f"{len(rows):,} rows")
    axes.set(xlabel="seconds from rows in memory to the fitted model")
    axes.invert_yaxis()
    output.write(axes.figure, table)


if __name__ == "__main__":
    main()
