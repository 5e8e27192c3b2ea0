"""Each site's own figures, and the report for one site."""

from collections.abc import Iterator, Sequence

from fedfair.metrics.constraint import MEASURES
from fedfair.options import Options
from fedfair.report.document import (
    Block,
    Cell,
    Document,
    Finding,
    Grid,
    Section,
    difference_cell,
    figure,
    figure_of,
    listed,
    tpr_name,
)
from fedfair.report.record import STUDY_TERMS, record
from fedfair.report.results.site import SiteFigures, SiteResults
from fedfair.report.verdicts import verdict_cell, verdict_finding

_MAX_SHOWN = 50
_KEPT = {
    "adapted": "the shared model, adapted on its own rows",
    "shared": "the shared model",
    "local": "the model that it trains alone, which the shared one does not improve on",
}


def site_document(results: SiteResults) -> Document:
    site, options = results.site, results.options
    own = f" It also reads {listed(site['extra_inputs'])}." if site["extra_inputs"] else ""
    findings = [
        Finding(
            "Its own model", " ".join([f"This is {_KEPT[site['kept']]}.{own}", *site["notes"]])
        ),
        verdict_finding(site["verdict"], site["groupings"], options),
        *filter(None, [gain_finding([site])]),
    ]
    if site["shared_verdict"] == "unfair":
        findings.append(
            Finding("The shared model", "It is unfair to this site's customers.", tone="bad")
        )
    name = MEASURES[options.constraint]
    rows: list[list[str | Cell]] = [
        [
            arm,
            figure_of(figures, "tpr_at_fpr"),
            figure_of(figures["frozen"], "fpr"),
            *(
                figure_of(figures["frozen"]["groupings"][spec], name.key)
                for spec in results.data["groups"]
            ),
        ]
        for arm, figures in (
            ("alone", site["alone"]),
            ("shared", site["shared"]),
            ("adapted", site["adapted"]),
        )
        if figures
    ]
    header = [
        "model",
        tpr_name(options),
        "FPR at its threshold",
        *(f"{name.name}, {spec}" for spec in results.data["groups"]),
    ]
    sections = [
        Section("On this site's test rows", [Grid(header, rows)]),
        record(results),
        STUDY_TERMS,
    ]
    return Document(
        f"Report for {site['name']}", f"Predicting {results.data['label']}", findings, sections
    )


def site_blocks(sites: Sequence[SiteFigures], options: Options) -> Iterator[Block]:
    if not sites:
        return
    rows = [_row(site, options) for site in sites[:_MAX_SHOWN]]
    yield (
        f"{tpr_name(options)} on each site's own test rows. The ratio and verdict are its own "
        "model's."
    )
    yield Grid(
        [
            "site",
            "alone",
            "shared",
            "adapted",
            "gain, points",
            MEASURES[options.constraint].name,
            "verdict",
        ],
        rows,
    )
    if len(sites) > _MAX_SHOWN:
        yield f"The first {_MAX_SHOWN} sites are shown; results.json has them all."


def _row(site: SiteFigures, options: Options) -> list[str | Cell]:
    arms = site["alone"], site["shared"], site["adapted"]
    ratios = [one["ratio"] for spec, one in site["groupings"].items() if spec not in options.watch]
    return [
        site["name"],
        *(figure(one["tpr_at_fpr"] if one else None) for one in arms),
        difference_cell(site["gain"], site["gain_interval"]),
        figure(min((ratio for ratio in ratios if ratio is not None), default=None), digits=2),
        verdict_cell(site["verdict"]),
    ]


def gain_finding(sites: Sequence[SiteFigures]) -> Finding | None:
    known = [(site["name"], site["gain"], site["gain_interval"]) for site in sites]
    gains = [
        (name, gain, interval) for name, gain, interval in known if gain is not None and interval
    ]
    if not gains:
        return None
    span = " to ".join(
        dict.fromkeys(f"{100 * end(gain for _, gain, _ in gains):+z.1f}" for end in (min, max))
    )
    sure, lost = (
        [name for name, _, ends in gains if side * ends[side < 0] > 0] for side in (1, -1)
    )
    found = [
        f"The {way} is beyond chance for {listed(names)}."
        for way, names in (("gain", sure), ("loss", lost))
        if names
    ]
    doubt = " ".join(found) or "No difference is beyond chance."
    return Finding(
        "Gain from joining",
        f"Against training alone, a site's own model changes the TPR by {span} points.",
        doubt,
    )
