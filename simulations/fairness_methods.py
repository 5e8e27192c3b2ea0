"""Every fairness method on BAF's Base and variants I to V, and on the real samples.

example: python -m simulations.fairness_methods --data base III adult
"""

import fedfair
from fedfair.fairness import METHODS
from simulations.studies import SAMPLES, VARIANTS, parser_for, records, run_study, summary

# FairFed moves the sites' weights, so it has nothing to work with unless the sites differ.
SITES = {"clients": 5, "partition": "dirichlet:1"}
FOR_TREES = [name for name, method in METHODS.items() if "trees" in method.kinds]
FOR_NETS = ["none", "reweight", *(name for name in METHODS if name not in FOR_TREES)]


def measure(args, splits):
    runs = []
    for split in splits:
        for model, fairness in ("xgboost", FOR_TREES), ("mlp", FOR_NETS):
            study = fedfair.simulate(
                split.train,
                **split.options(),
                **SITES,
                model=model,
                fairness=fairness,
                arms="federated",
                rounds=8 if args.quick and model == "mlp" else None,
            )
            runs += records(split, study)
    return {"fairness_methods": summary(runs, ["data", "model", "fairness"])}


def draw(axes, table):
    for row in table.itertuples():
        style = f"C{list(METHODS).index(row.fairness)}{'o' if row.model == 'xgboost' else '^'}"
        axes.plot(row.fpr_ratio, row.tpr, style, label=f"{row.model}, {row.fairness}")
    axes.axvline(0.8, color="grey", linestyle=":")
    axes.set(xlabel="FPR ratio", ylabel="TPR at 5% FPR", xlim=(0, 1.03))


def main(argv=None):
    args = parser_for(__doc__, None).parse_args(argv)
    args.data = args.data or (["base", "II"] if args.quick else [*VARIANTS, *SAMPLES])
    run_study("fairness_methods", args, measure, draw)


if __name__ == "__main__":
    main()
