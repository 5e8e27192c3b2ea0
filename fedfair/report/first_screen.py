"""A study's first screen: one verdict, each grouping, each site, and the costs."""

from fedfair.report.advice import NO_MODEL
from fedfair.report.costs import fairness_cost, privacy_cost
from fedfair.report.document import Block, Cards, Decision, Finding, Section, listed, sentences
from fedfair.report.origin import study_origin
from fedfair.report.released import released_blocks
from fedfair.report.sites import site_blocks
from fedfair.report.summary import Summary


def study_decision(summary: Summary) -> Decision:
    origin = study_origin(summary.results)
    if not summary.recommended:
        text = "Only the sites' own models were trained. Add the arm federated."
        return Decision(Finding("Verdict", text, "", "unsure", "No shared model"), [], origin)
    served = summary.served(summary.recommended)
    verdict = _with_sites(served.finding("Verdict on the shared model"), summary)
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
    return Decision(verdict, sections, origin)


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
    released: list[Block] = list(released_blocks(summary))
    return Section("Each site" if released else title, [*released, kept])


def _with_sites(verdict: Finding, summary: Summary) -> Finding:
    """A model that is fair over all rows can be unfair at one site."""
    released = summary.results.released
    shared = [one.site["name"] for one in summary.sites if one.shared.unfair_by]
    shared += [name for name, one in released.items() if one.unfair_by]
    own = [one.site["name"] for one in summary.sites if one.own.unfair_by]
    own += [name for name, one in released.items() if one.own_unfair_by]
    if not (shared or own):
        return verdict
    without = [one.site["name"] for one in summary.sites if one.serve().headline == NO_MODEL]
    harmed = f"It is unfair to the customers of {listed(shared, 5)}"
    harmed += ", and so is the site's own model." if own == shared else "."
    text = sentences(
        verdict.text,
        harmed * bool(shared),
        f"The site's own model is unfair at {listed(own, 5)}." if own and own != shared else "",
        _what_to_serve(without, len(summary.sites)) if without or not own else "",
    )
    if verdict.tone == "bad":
        return verdict._replace(text=text)
    where = listed(dict.fromkeys(own + shared), 3)
    headline = f"{verdict.headline} overall, but unfair at {where}"
    if summary.too_few:
        headline = f"Unfair at {where}. Too little data for more"
    return verdict._replace(text=text, headline=headline, tone="bad" if own else "caution")


def _what_to_serve(without: list[str], sites: int) -> str:
    if not without:
        return "So each site should serve its own model, as below." * bool(sites)
    if len(without) == sites:
        return "No site has a model to serve yet."
    return f"There is no model to serve yet at {listed(without, 5)}."
