"""One small model of every kind, and rows with every sort of value, for the tests of serving."""

from functools import cache

import numpy as np
import pandas as pd

from fedfair.models.sums import added
from fedfair.models.vote import vote
from tests.samples import applicants, federated

TOWNS = [
    "Genève",
    "İzmir",
    "ΟΔΟΣ",
    "Straße",
    "Acme™ offices",
    "東京",
    "서울",
    "=sum",
    "a.b (c)",
    "None",
]
KINDS = {
    "trees": {"fairness": "reweight"},
    "forest": {"model": "forest"},
    "projected trees": {"fairness": "nullspace"},
    "logistic": {"model": "logistic", "scaling": "log", "rounds": 3},
    "mlp": {"model": "mlp", "rounds": 3},
    "resnet": {"model": "resnet", "scaling": "standard", "rounds": 1},
    "ft-transformer": {"model": "ft-transformer", "scaling": "none", "rounds": 1},
    "thresholds": {"fairness": "thresholds", "group": "sex*age:30,60"},
}
EVERY_KIND = [*KINDS, "net and trees", "vote"]


def mixed(rows=3000, seed=0):
    frame, rng = applicants(rows, seed), np.random.default_rng(seed)
    lean = rng.normal(size=(5, rows)) + frame.fraud.to_numpy()

    def among(values, at):
        return np.array(values)[
            (pd.Series(lean[at]).rank(pct=True) * (len(values) - 0.01)).astype(int)
        ]

    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * lean[3]).round(), "D")
    return frame.assign(
        town=among(TOWNS, 0),
        zip=among(["02139", "00007", "10001", "1.50"], 1),
        verified=among(["no", "yes"], 2),
        opened=opened.strftime("%d/%m/%Y"),
        months=np.where(lean[4] > 1, -1, rng.integers(200, size=rows)),
    )


def with_gap_codes(model):
    codes = {"months": "-1", "tenure": "negative"}
    inputs = [
        one.but(column=one.column.but(missing=codes.get(one.column.name)))
        for one in model.encoding.inputs
    ]
    return model.but(encoding=model.encoding.but(inputs=inputs))


@cache
def model_of(kind):
    if kind == "vote":
        return vote([model_of(one) for one in ("trees", "mlp", "projected trees")], 2)
    if kind == "net and trees":
        net, trees = model_of("mlp"), model_of("trees").scorer.rescaled(0.5, 1)
        return net.but(scorer=added(net.scorer, trees))
    keep = ["opened", "town", "zip"]
    return with_gap_codes(federated(mixed(), clients=1, keep=keep, **KINDS[kind]).model)


ODD_CELLS = {
    "risk": [np.nan, 1e30, -1e30, 0.0, 1e-40],
    "months": [-1, -2, 0, np.nan],
    "age": [30, 60, 29, np.nan],
    "sex": ["f", " M ", "X", None],
    "channel": ["WEB", " App\t", "\xa0web", "\uff57eb", "fax", "", " ", "NA", "na", "?", None],
    "town": [
        *("GENÈVE", "Gene\u0300ve", "geneve", "İZMIR", "izmir", "οδος", "οδοσ", "STRAẞE"),
        *("STRASSE", "ACMETM OFFICES", "acme™ o\ufb03ces", "\u1109\u1165\u110b\u116e\u11af"),
        *("'=sum", "=SUM", "axb (c)", "A.B (C)", "none", "null", "x" * 200, "東京\n", "東\n京"),
    ],
    "zip": ["2139", "2139.0", "+7", "7.", "1.5", "2.139e3", "21390", "2139.000000000000000", "-7"],
    "verified": ["YES", "true", "T", "1", "0.0", "n", "False", "2"],
    "opened": ["13/01/2020", "29.02.2020", "1/3/2021", "31/12/1969", None, "n/a"],
}


def odd_rows(rows=2000):
    """Half of each column's cells are odd ones."""
    frame, rng = mixed(rows, seed=1), np.random.default_rng(1)
    for name, cells in ODD_CELLS.items():
        odd = pd.Series(cells).sample(rows, replace=True, random_state=rng, ignore_index=True)
        frame[name] = frame[name].where(rng.random(rows) < 0.5, odd)
    return frame
