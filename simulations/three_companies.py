"""Three companies hold a third of the rows each: alone, federated and pooled, for every model.

example: python -m simulations.three_companies --data base credit --seeds 3
"""

import fedfair
from simulations.studies import parser_for, records, run_study, summary

MODELS = ["xgboost", "forest", "logistic", "mlp", "resnet", "ft-transformer"]
ARMS = {"local": "alone", "federated": "federated", "centralized": "pooled"}


def measure(args, splits):
    models = args.model or (["xgboost", "logistic"] if args.quick else MODELS)
    runs = []
    for split in splits:
        study = fedfair.simulate(
            split.train, **split.options(), clients=3, model=models, fairness="none", arms=[*ARMS]
        )
        runs += records(split, study)
    runs.sort(key=lambda run: (MODELS.index(run["model"]), list(ARMS).index(run["arm"])))
    table = summary(runs, ["data", "model", "arm"]).sort_values("data", kind="stable")
    return {"three_companies": table.assign(arm=table.arm.map(ARMS))}


def draw(axes, table):
    for arm, marker in zip(ARMS.values(), "xo+", strict=True):
        rows = table[table.arm == arm]
        axes.plot(rows.tpr, rows.model, marker, label=arm, markersize=9, fillstyle="none")
    axes.set_xlabel("TPR at 5% FPR")


def main(argv=None):
    parser = parser_for(__doc__, ["base"])
    parser.add_argument("--model", nargs="+", choices=MODELS, help="default: all")
    run_study("three_companies", parser.parse_args(argv), measure, draw)


if __name__ == "__main__":
    main()
