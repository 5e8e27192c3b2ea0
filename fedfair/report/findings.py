"""A study's first screen: one verdict, each grouping, each site, and the costs."""

from fedfair.data.generator.banks import BANK
from fedfair.report.costs import fairness_cost, privacy_cost
from fedfair.report.document import Cards, Decision, Finding, Section, listed, plural, sentences
from fedfair.report.sites import GENERATED, site_blocks
from fedfair.report.summary import Summary


def study_decision(summary: Summary) -> Decision:
    origin = origin_of(summary)
    if not summary.recommended:
        text = "Only the sites' own models were trained. Add the arm federated."
        return Decision(Finding("Verdict", text, "", "unsure", "No shared model"), [], origin)
    served = summary.served(summary.recommended)
    verdict = served.finding("Verdict on the shared model")
    groupings = Section("Who is flagged", list(served.grouping_blocks()))
    if served.too_few:
        return Decision(verdict, [groupings], origin)
    costs = [one for one in (fairness_cost(summary), privacy_cost(summary)) if one]
    sections = [
        Section("", [served.tiles()]),
        groupings,
        _sites(summary),
        Section("", [Cards(costs)]),
    ]
    return Decision(_with_sites(verdict, summary), sections, origin)


def _sites(summary: Summary) -> Section:
    title = "Each site, with its own model"
    if summary.sites:
        return Section(title, list(site_blocks(summary.sites)))
    if summary.results.simulation:
        return Section(title, [])
    kept = (
        "A model that is fair over all sites can be unfair at one. Each site's own report says "
        "whether it is, and what the site gains."
    )
    return Section(title, [kept])


def _with_sites(verdict: Finding, summary: Summary) -> Finding:
    """A model that is fair over all rows can be unfair at one site."""
    shared = [one.site["name"] for one in summary.sites if one.site["shared_verdict"] == "unfair"]
    own = [one.site["name"] for one in summary.sites if one.own.verdict == "unfair"]
    text = sentences(
        verdict.text,
        f"It is unfair to the customers of {listed(shared, 5)}." if shared else "",
        f"The site's own model is unfair at {listed(own, 5)}." if own else "",
        "So each site should serve its own model, as below." if shared and not own else "",
    )
    if verdict.tone == "bad" or not shared:
        return verdict._replace(text=text)
    headline = f"{verdict.headline} overall, but unfair at {listed(shared, 3)}"
    return verdict._replace(text=text, headline=headline, tone="bad" if own else "caution")


def origin_of(summary: Summary) -> str:
    simulation, sites = summary.results.simulation, len(summary.data["sites"])
    if not simulation:
        return GENERATED if summary.data.get("generated") else ""
    files = simulation.get("data", [])
    kind, _, column = simulation.get("options", {}).get("partition", "iid").partition(":")
    by_column = kind.strip().lower() == "by"
    if not files and by_column and column == BANK:
        return f"A demonstration: these rows are generated, for {plural(sites, 'made-up bank')}."
    generated = "" if files else GENERATED
    if len(files) > 1 or sites == 1:
        return generated
    if by_column:
        return sentences(generated, f"The sites are one table, divided by {column}.")
    return sentences(generated, "The sites are one table dealt at random. Real sites differ more.")
