import re

import numpy as np

from fedfair.commands import main
from tests.samples import applicants

ROWS = applicants(2000).assign(id=np.arange(2000), refunded=lambda rows: rows.fraud)


def check(tmp_path, **sites):
    for name, rows in sites.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    files = [str(tmp_path / f"{name}.csv") for name in sites]
    return main(["check", *files, "--label", "Fraud", "--group", "sex"])


def test_it_shows_roles_gaps_group_sizes_and_leaks(tmp_path, capsys):
    assert check(tmp_path, north=ROWS[:900], south=ROWS[900:]) == 0
    shown = re.sub(" +", " ", capsys.readouterr().out)
    women = ROWS[ROWS.sex == "F"]
    assert "label fraud" in shown
    assert "id left out: an identifier" in shown
    assert re.search(r"risk input \(number\) [456]\.\d%", shown)
    assert f"F {len(women):,} {women.fraud.sum()}" in shown
    assert "Suspected leak: refunded" in shown


def test_it_fails_with_every_disagreement(tmp_path, capsys):
    south = ROWS.assign(risk="high")
    assert check(tmp_path, north=ROWS.drop(columns="fraud"), south=south, west=ROWS) == 1
    shown = capsys.readouterr().err
    assert "north: It has no column 'fraud'" in shown
    assert "south: Its column 'risk' holds text" in shown
