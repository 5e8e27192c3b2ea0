"""The same rows dealt out to 3 to 200 sites, from evenly to strongly skewed by label.

example: python -m simulations.many_sites --model xgboost mlp
"""

from itertools import product

import fedfair
from simulations.studies import parser_for, records, run_study, summary
from simulations.three_companies import MODELS

SITES = [3, 20, 200]
PARTITIONS = ["iid", "dirichlet:1", "dirichlet:0.1"]


def measure(args, splits):
    settings = product([3, 10], PARTITIONS[::2]) if args.quick else product(SITES, PARTITIONS)
    runs = []
    for split, (sites, partition) in product(splits, settings):
        study = fedfair.simulate(
            split.train,
            **split.options(),
            clients=sites,
            partition=partition,
            model=args.model or (["xgboost"] if args.quick else ["xgboost", "mlp"]),
            fairness="reweight",
            arms="federated",
        )
        runs += records(split, study, sites=sites, partition=partition)
    return {"many_sites": summary(runs, ["data", "model", "partition", "sites"])}


def draw(axes, table):
    for (model, partition), rows in table.groupby(["model", "partition"], sort=False):
        style = f"C{MODELS.index(model)}" + ["-o", "--x", ":+"][PARTITIONS.index(partition)]
        axes.plot(rows.sites, rows.tpr, style, label=f"{model}, {partition}", fillstyle="none")
    axes.set(xlabel="sites", ylabel="TPR at 5% FPR, with reweight", xscale="log", ylim=(0, 1))


def main(argv=None):
    parser = parser_for(__doc__, ["base"])
    parser.add_argument("--model", nargs="+", choices=MODELS, help="default: xgboost mlp")
    run_study("many_sites", parser.parse_args(argv), measure, draw)


if __name__ == "__main__":
    main()
