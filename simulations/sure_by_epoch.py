"""The worst group's accuracy of the MLP, with and without SURE, at equal training.

An epoch is one round, in which a data set this small is seen once. Each budget is a run of its
own, as the step size falls over the run. Without FEDFAIR_DATA, similar rows are generated.

example: FEDFAIR_DATA=folder python -m simulations.sure_by_epoch --out sure
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fedfair
from simulations.scripts import Output, real_file, script_parser

SHOWN = "worst_group_accuracy"


def generated(rows: int = 4_000) -> dict[str, object]:
    """A noisy linear rule, and two small groups whose labels run in stripes."""
    rng = np.random.default_rng(0)
    group = rng.choice(3, rows, p=[0.84, 0.08, 0.08])
    points = rng.normal(size=(rows, 2)) * np.array([0.7, 0.5, 0.5])[group, None]
    points += np.array([[0, 0], [2.5, 0], [0, 2.5]])[group]
    linear = (points[:, 0] > points[:, 1]) ^ (rng.random(rows) < 0.15)
    labels = np.where(group == 0, linear, np.floor(2 * points[:, 0]) % 2).astype(int)
    frame = pd.DataFrame(points, columns=["x0", "x1"]).assign(y=labels, subgroup=group)
    return {"data": frame, "label": "y", "group": "subgroup"}


def main(arguments: list[str] | None = None) -> None:
    parser = script_parser(__doc__)
    parser.add_argument("--epochs", type=int, nargs="+", default=[20, 50, 160, 500])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args(arguments)
    output = Output(args, "sure_by_epoch")
    budgets, seeds = ([4, 8], 2) if args.quick else (args.epochs, args.seeds)
    data = {"data": path} if (path := real_file("sure_example.npz")) else generated()
    options = {"arms": "federated", "model": "mlp", "fairness": "none,sure", "seeds": seeds}
    table = pd.concat(
        fedfair.simulate(**data, **options, rounds=epochs).table().assign(epochs=epochs)
        for epochs in budgets
    )[["fairness", "epochs", "seed", SHOWN, "auc"]]

    by_seed = table.pivot(index=["fairness", "epochs"], columns="seed", values=SHOWN)
    summary = by_seed.T.describe().T[["mean", "std", "25%", "50%", "75%"]]
    print(by_seed.add_prefix("seed ").join(summary).round(3).to_string())

    axes = Figure().subplots()
    for fairness in ("none", "sure"):
        curve = summary.loc[fairness]
        axes.plot(curve["50%"], "-o", label=fairness)
        axes.fill_between(curve.index, curve["25%"], curve["75%"], alpha=0.2)
    axes.set(xlabel="epochs", ylabel="worst group's accuracy: median and quartiles")
    axes.legend()
    output.write(axes.figure, table)


if __name__ == "__main__":
    main()
