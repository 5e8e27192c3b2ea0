"""card.html: one model for those who must approve it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fedfair.report.advice import FEW_AT_A_SITE
from fedfair.report.calibration import calibration_blocks, calibration_finding
from fedfair.report.document import Block, Cards, Decision, Document, Grid, Section, listed, plural
from fedfair.report.groups import SERVED_RATES, group_grids
from fedfair.report.noise import budget_text, promise, size_name, size_text
from fedfair.report.page import document_html
from fedfair.report.record import about, record
from fedfair.report.results.card import CARD_PAGE, CardResults, read_card
from fedfair.report.results.study import FEW_POSITIVES
from fedfair.report.terms import SITE_TERMS
from fedfair.report.verdicts import Served, too_small
from fedfair.report.wording import figure, nouns_for, score_text


def write_card_page(stored: dict[str, Any], folder: Path) -> None:
    if card := read_card(stored):
        (folder / CARD_PAGE).write_text(document_html(card_document(card)), encoding="utf-8")


def card_document(card: CardResults) -> Document:
    figures, nouns = card.test or card.validation, nouns_for(card.data)
    enough = FEW_AT_A_SITE if card.arm == "adapted" else FEW_POSITIVES
    positives, noisy = figures.get("positives") or 0, card.epsilon is not None
    served = Served(figures, card.options, nouns, positives, enough, noisy)
    rates = [rate for rate in SERVED_RATES if figures.get(rate) is not None]
    opening = [
        Section("Purpose", [_purpose(card)]),
        Section("", [] if served.too_few else [served.tiles(rates)]),
        Section("Who is flagged", list(served.grouping_blocks())),
        Section("Limits", list(_limits(card, served))),
    ]
    groups = list(group_grids(figures, rates, size_name(card.data, noisy=noisy)))
    calibration: list[Block] = []
    if checks := card.calibration:
        calibration = [Cards([calibration_finding(checks, nouns)])]
        calibration += calibration_blocks(checks, nouns)
    sections = [
        Section("How it was made", [_making(card), *card.notes]),
        Section("Figures by group", groups),
        Section("Calibration by group", calibration),
        record(card),
        SITE_TERMS,
    ]
    rows = size_text(figures["rows"], card.data, noisy=noisy, part="test" * bool(card.test))
    verdict = served.finding("Verdict at its saved threshold")
    subtitle = about(card, card.data, card.recipe, rows)
    return Document("Model card", subtitle, Decision(verdict, opening), sections)


def _purpose(card: CardResults) -> str:
    data = card.data
    outcome = f"{data['label']} is {' or '.join(data['positive']) or 'true'}"
    cut = "its group's threshold" if card.decides_by_group else f"{card.threshold:.4g}"
    return (
        f"It scores how likely it is that {outcome}, from {plural(len(data['inputs']), 'input')}, "
        f"and flags a row for review from a score of {cut}. It was made for rows like those of "
        f"{listed(data['sites'], 5)}."
    )


def _making(card: CardResults) -> Grid:
    data, parent, periods = card.data, card.made_from, card.reference["periods"]
    privacy = "None was added in this step." if parent else "None. No noise was added."
    if card.epsilon is not None:
        spent = f"{budget_text(card.epsilon)}, for the whole run and this card."
        privacy = f"{spent} {promise(card.epsilon, data, card.delta)}"
    facts = {
        "made on": str(card.created or ""),
        "model": f"{card.recipe}, in the arm {card.arm}",
        "options": shlex.join(card.options.as_flags()),
        "sites": listed(data["sites"], 100),
        "roster": data["roster"] or "",
        "differential privacy": privacy,
        "periods": " to ".join(dict.fromkeys(periods)) + f" of {data['time']}" * bool(periods),
        "test": " ".join(data["split"]),
        "AUC": "" if card.auc is None else str(figure(score_text, card.auc, card.auc_interval)),
        f"inputs ({len(data['inputs']):,})": listed(data["inputs"], 200),
        "not inputs": listed((f"{name} ({why})" for name, why in data["left_out"].items()), 50),
    }
    if parent:
        origin = [
            parent["recipe"] + f" of {parent['created']}" * bool(parent["created"]),
            f"trained at {listed(parent['sites'], 100)}" if parent["sites"] else "",
            f"roster {parent['roster']}" if parent["roster"] else "",
            f"ε {parent['epsilon']:g}" if parent["epsilon"] else "",
            shlex.join(parent["flags"]),
        ]
        facts["made from"] = "; ".join(filter(None, origin))
    return Grid([], [(name, text) for name, text in facts.items() if text])


def _limits(card: CardResults, served: Served) -> Iterator[str]:
    data, nouns = card.data, served.nouns
    if not card.for_sharing:
        yield "It holds what one site's rows show, with no noise, so do not pass it on."
    elif card.simulated_noise:
        yield "Its noise was simulated from a known seed, and protects nobody."
    elif card.epsilon is None and not (card.made_from and card.made_from["epsilon"]):
        yield "It was trained on exact sums, so it may reveal something of single customers."
    if card.for_sharing and card.arm in ("adapted", "local"):
        yield "Its threshold and this card come from one site's rows alone."
    if card.epsilon is not None:
        yield "Its figures are noisy, and count each customer once."
    if card.decides_by_group:
        yield f"It needs each row's {data['groups'][0]} to decide, which a law may forbid."
    if card.test is None:
        yield "Its figures are on the rows that it was chosen on, so they may flatter it."
    elif not data["time"]:
        yield "It was not tested on later periods, so expect lower figures in service."
    if len(data["sites"]) > 1:
        yield "Its figures are of all sites together. At one site it can be worse, or unfair."
    if data["groups"]:
        yield f"Fairness was judged only by {listed(data['groups'])}, and by no law's test."
    for spec, grouping in served.figures.get("groupings", {}).items() if served.too_few else ():
        if small := too_small(grouping, served.measure.rate):
            yield f"Too few rows to judge alone, by {spec}: {listed(small, 5)}."
    yield (
        f"It knows only the {nouns.positive}s that were labelled, and a flag proves nothing. Check "
        "new rows with fedfair monitor, which compares them with the counts in card.json."
    )
