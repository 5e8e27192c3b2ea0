"""Whether a model's scores can be read as chances, in words and by group."""

from collections.abc import Iterator

from fedfair.report.document import NO_DATA, Aside, Block, Cell, Finding, Grid, listed
from fedfair.report.results.calibration import Calibration, GroupCalibration, ScoreCheck
from fedfair.report.wording import Nouns

_EVERYONE = "all rows"


def calibration_finding(calibration: Calibration, nouns: Nouns) -> Finding:
    heading = f"Is a score the chance of a {nouns.positive}?"
    groups = [one for groups in _groupings(calibration).values() for one in groups.items()]
    if not any(group["all"] for _, group in groups):
        return Finding(heading, "No group has enough rows.", "", "unsure", "Too little data")
    off = _off([(name, group["all"]) for name, group in groups], nouns)
    off = off or _off([(f"the alerts of {name}", one["flagged"]) for name, one in groups], nouns)
    if not off:
        text = f"The {nouns.positive}s found are within chance of those that the scores expect."
        return Finding(heading, text, "", "", "Yes, as far as these rows show")
    aside = "Rates drift, and a fairness method moves the groups' scores on purpose."
    text = f"Scores are {listed(off, 2)}. Use them only to rank rows."
    return Finding(heading, text, "", "caution", "No", aside)


def _off(checks: list[tuple[str, ScoreCheck | None]], nouns: Nouns) -> list[str]:
    return [
        f"{check['scores']} in {name} ({check['expected']:,.0f} {nouns.positive}s expected, "
        f"{check['positives']:,} found)"
        for name, check in checks
        if check and check["scores"] != "within chance"
    ]


def _groupings(calibration: Calibration) -> dict[str, dict[str, GroupCalibration]]:
    return calibration["groupings"] or {"": {_EVERYONE: calibration["overall"]}}


def calibration_blocks(calibration: Calibration, nouns: Nouns) -> Iterator[Block]:
    positives = f"{nouns.positive}s"
    yield Aside(
        f"If scores are chances, 100 rows that score 0.2 hold about 20 {positives}. So a group's "
        f"scores add up to the {positives} expected."
    )
    for spec, groups in _groupings(calibration).items():
        rows = [_row(name, group["all"]) for name, group in groups.items()]
        rows += [[], *(_row(f"{name}, alerts only", g["flagged"]) for name, g in groups.items())]
        header = ["group", "scores are", f"{positives} expected", f"{positives} found", "rows"]
        yield Grid(header, rows, spec and f"By {spec}")


def _row(name: str, check: ScoreCheck | None) -> list[str | Cell]:
    if not check:
        return [name, NO_DATA, "", "", ""]
    expected, found = check["expected"], check["positives"]
    top = max(expected, found, 1)
    interval = "({:,.0f} to {:,.0f})".format(*check["positives_interval"])
    return [
        name,
        Cell(check["scores"], tone="good" if check["scores"] == "within chance" else "caution"),
        Cell(f"{expected:,.0f}", bar=expected / top),
        Cell(f"{found:,}", interval, bar=found / top),
        Cell(f"{check['rows']:,}"),
    ]
