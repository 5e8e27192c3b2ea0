"""How much eight US states differ. The generator's banks differ by as much.

example: python -m simulations.bank_differences ../shared/data/census_states.csv.gz
"""

import argparse

import numpy as np
import pandas as pd

NUMBERS = ["education", "hours"]
# A birthplace means something else in each state, so it is left out.
CODES = ["work_class", "marital", "relationship", "occupation", "sex"]
FEWEST_IN_A_CELL = 10


def spreads(rows: pd.DataFrame) -> dict[str, float]:
    state, older, positive = rows["state"], rows["age"] >= 50, rows["high_income"] == 1
    traits = _traits(rows)
    return {
        "size": np.log(state.value_counts()).std(),
        "prevalence": _log_odds(positive.groupby(state).mean()).std(),
        "age_mix": _log_odds(older.groupby(state).mean()).std(),
        "proxies": _relative_spread(traits[~positive], older[~positive], state[~positive]),
        "kinds_of_fraud": _relative_spread(traits, positive, state),
    }


def _traits(rows: pd.DataFrame) -> pd.DataFrame:
    """Each input as yes-or-no columns. An occupation's thousands are its broad kind."""
    codes = rows[CODES].assign(occupation=rows["occupation"] // 1000).astype(str)
    above = rows[NUMBERS] > rows[NUMBERS].median()
    return above.join(pd.get_dummies(codes, drop_first=True))


def _relative_spread(traits: pd.DataFrame, target: pd.Series, state: pd.Series) -> float:
    """How far the traits' log odds ratios for the target vary among states, over their size."""
    sides = [traits[side].groupby(state[side]) for side in (target, ~target)]
    cells = np.array([[one.sum(), one.count() - one.sum()] for one in sides])
    cells = cells[..., (cells >= FEWEST_IN_A_CELL).all(axis=(0, 1, 2))]
    effects = np.log(cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]))
    by_chance = (1 / cells).sum(axis=(0, 1)).mean(axis=0)
    varying = (effects.var(axis=0, ddof=1) - by_chance).sum()
    return np.sqrt(varying / (effects.mean(axis=0) ** 2).sum())


def _log_odds(shares: pd.Series) -> pd.Series:
    return np.log(shares / (1 - shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("census", help="census_states.csv.gz")
    for name, spread in spreads(pd.read_csv(parser.parse_args().census)).items():
        print(f"{name}: {spread:.2f}")


if __name__ == "__main__":
    main()
