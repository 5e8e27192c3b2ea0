"""The page for one site, about its own customers, and each site's row in a study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fedfair.report.advice import Advice
from fedfair.report.calibration import calibration_blocks, calibration_finding
from fedfair.report.document import (
    NO_DATA,
    Aside,
    Block,
    Cards,
    Cell,
    Decision,
    Document,
    Grid,
    Section,
    plural,
)
from fedfair.report.groups import SERVED_RATES, group_grids
from fedfair.report.noise import budget_text
from fedfair.report.origin import rows_origin
from fedfair.report.periods import period_section
from fedfair.report.record import about, record
from fedfair.report.results.site import SiteResults
from fedfair.report.terms import SITE_TERMS
from fedfair.report.verdicts import worst_first
from fedfair.report.wording import (
    RATE_NAMES,
    aim_text,
    as_many,
    figure,
    nouns_for,
    percent,
    rate_cell,
    ratio_text,
    tpr_name,
)

_MAX_ROWS = 8


def site_document(results: SiteResults) -> Document:
    """As `adapt` and a deployed site write it."""
    nouns = nouns_for(results.data)
    advice = Advice(
        results.site,
        results.options,
        nouns,
        threshold_only=results.threshold_only,
        shared_epsilon=results.shared_epsilon,
    )
    page = site_page(advice, rows_origin(results.data))
    sections = [*page.sections, record(results), SITE_TERMS]
    subtitle = about(results, results.data, page.subtitle)
    return replace(page, subtitle=subtitle, sections=sections)


def site_page(advice: Advice, origin: str) -> Document:
    site, own, nouns = advice.site, advice.own, advice.nouns
    decision = [Section("Who is flagged", list(own.grouping_blocks()))]
    details = [Section("How its model was made", site["notes"], page_only=True)]
    cards = [advice.join(), advice.serve()]
    if own.too_few:
        decision[:0] = [Section("", [Cards(cards)])]
    else:
        checks = site.get("calibration")
        cards += [calibration_finding(checks, nouns)] if checks else []
        decision[:0] = [Section("", [Cards(cards), own.tiles(SERVED_RATES)])]
        details[:0] = [
            Section(title, list(blocks), page_only=True)
            for title, blocks in {
                "Alone, shared and its own": _models(advice),
                "Its own model, by group": group_grids(own.figures, SERVED_RATES),
                "Calibration by group": calibration_blocks(checks, nouns) if checks else (),
            }.items()
        ]
    details.insert(-1, period_section({"test": site["adapted"]}, own.measure.name))
    if advice.shared_epsilon is not None:
        noise = (
            f"The shared model was trained with noise ({budget_text(advice.shared_epsilon)}), so "
            "these figures include what privacy costs. They carry no noise themselves: keep this "
            "page at the site."
        )
        decision.append(Section("", [noise]))
    opening = Decision(own.finding("Verdict on its own model"), decision, origin)
    rows = plural(own.figures["rows"], "test row")
    return Document(f"Report for {site['name']}", f"on its own {rows}", opening, details)


def _models(advice: Advice) -> Iterator[Block]:
    site, own = advice.site, advice.own
    models = {"trained alone": site["alone"], "shared": site["shared"], "its own": site["adapted"]}
    rows: list[list[str | Cell]] = []
    for name, figures in models.items():
        if figures:
            served = advice.served(figures)
            rows.append(
                [
                    name,
                    served.standing_cell(),
                    *(rate_cell(served.figures, rate) for rate in ("tpr", "fpr")),
                    figure(ratio_text, *served.lowest_ratio[:2]),
                    replace(rate_cell(figures, "tpr_at_fpr"), bar=figures["tpr_at_fpr"]),
                ]
            )
    compared = tpr_name(advice.options)
    yield Aside(
        "Each has the threshold that this site would give it. A model that flags more also "
        f"catches more, so compare them by {compared}: the share caught when each "
        f"{aim_text(advice.options, advice.nouns)}."
    )
    header = ["model", "verdict", RATE_NAMES["tpr"], RATE_NAMES["fpr"], own.ratio_name, compared]
    yield Grid(header, rows, marked=len(rows) - 1)
    if (fpr := site["fpr_at_shared_threshold"]) is not None:
        yield (
            "With the consortium's threshold instead, the shared model would wrongly flag "
            f"{percent(fpr)} here."
        )


def site_blocks(sites: Sequence[Advice]) -> Iterator[Block]:
    """Of many sites, those with the worst verdicts."""
    shown = list(enumerate(sites, start=1))
    if len(sites) > _MAX_ROWS:
        shown = sorted(shown, key=lambda one: worst_first(one[1].own.standing))[:_MAX_ROWS]
    ends = [end for _, one in shown for end in one.gain.interval or ()]
    reach, positive = max(map(abs, ends), default=0) or 1, sites[0].nouns.positive
    rows = [
        [
            Cell(one.site["name"], page=number),
            one.own.standing_cell(),
            one.join_cell(),
            one.gain_cell(reach),
            *(
                NO_DATA if one.own.too_few else Cell(rate_cell(one.own.figures, rate).text)
                for rate in ("tpr", "fpr")
            ),
        ]
        for number, one in shown
    ]
    gained = f"more {positive}s caught"
    yield Grid(["site", "verdict", "join?", gained, RATE_NAMES["tpr"], RATE_NAMES["fpr"]], rows)
    if len(sites) > _MAX_ROWS:
        unfair = sum(one.own.standing == "unfair" for one in sites)
        yield (
            f"These are the {_MAX_ROWS} of {len(sites):,} sites with the worst verdicts. "
            f"Unfair in all: {unfair:,}."
        )
    if (others := sites[0].others) and others.gain:
        yield others.gain.text(sites[0].nouns)
    yield Aside(
        "Each site finishes the shared model on its own rows, and is judged on them. Its gain is "
        f"against a model that it trains alone, with {as_many(sites[0].options, sites[0].nouns)}. "
        "The upright line marks no gain."
    )
