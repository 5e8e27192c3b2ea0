"""What a site gets from the shared model: alone, shared and adapted."""

from fedfair.data.baf import is_baf
from fedfair.data.sites import Site
from fedfair.errors import NotEnoughData
from fedfair.evaluation.assessment import assess
from fedfair.evaluation.calibration import calibration
from fedfair.evaluation.card import CardCounts, Origin, with_card
from fedfair.evaluation.difference import tpr_difference
from fedfair.evaluation.monitoring.reference import count_reference, sides_of_split
from fedfair.evaluation.result import Result
from fedfair.federation.questions import alone
from fedfair.metrics.confusion import Estimate
from fedfair.metrics.constraint import judgements
from fedfair.metrics.verdict import overall_verdict
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.report.results import Subject
from fedfair.report.results.site import SiteFigures, SiteResults
from fedfair.schema.profile import Profile
from fedfair.training.adaptation import Adaptation, adapt_at
from fedfair.training.setup import set_up_alone


def site_figures(site: Site, saved: Model, found: Adaptation, options: Options) -> SiteFigures:
    """On the site's own test rows. `saved` is the shared model as it was delivered."""
    shared, adapted = (alone(assess(model, "test"), site) for model in (found.shared, found.model))
    gain = alone(tpr_difference(found.model, found.local), site) if found.local else Estimate(None)
    groupings, before = (judgements(options, figures["frozen"]) for figures in (adapted, shared))
    known = {column.name for column in saved.schema.inputs}
    return {
        "name": site.name,
        "path": None,
        "kept": found.kept,
        "verdict": overall_verdict(groupings[spec] for spec in saved.schema.steered),
        "groupings": groupings,
        "shared_verdict": overall_verdict(before[spec] for spec in saved.schema.steered),
        "alone": alone(assess(found.local, "test"), site) if found.local else None,
        "shared": shared,
        "adapted": adapted,
        "fpr_at_shared_threshold": alone(assess(saved, "test"), site)["frozen"]["fpr"],
        "gain": gain.value,
        "gain_interval": gain.interval,
        "calibration": alone(calibration(found.model), site),
        "extra_inputs": [
            name
            for name in found.model.features
            if name not in known and not saved.encoding.transform
        ],
        "notes": found.notes,
    }


def own_card_counts(site: Site, model: Model, figures: SiteFigures) -> CardCounts | None:
    """A model of format 1 has no profiles to take bins from, so the site's rows give them."""
    if not model.profiles:
        try:
            own = set_up_alone(site, model.schema).prepared
        except NotEnoughData:
            return None
        found = dict(zip(own.dataset.encoding.input_names, own.profiles, strict=True))
        flat = Profile(edges=(), shares=(0, 1))
        model = model.but(profiles=[found.get(name, flat) for name in model.encoding.input_names])
    reference = alone(count_reference(model, sides_of_split(model, site.table.rows)), site)
    return CardCounts(reference, figures["calibration"])


def site_result(
    site: Site,
    shared: Model,
    options: Options,
    *,
    threshold_only: bool = False,
    path: str = "model",
) -> Result:
    """The site's own model, with results that can be saved beside it."""
    found = adapt_at(site, shared, options, threshold_only=threshold_only)
    figures = site_figures(site, shared, found, options)
    figures["path"] = path
    schema = shared.schema
    data = Subject(
        sites=[site.name],
        label=schema.label,
        groups=schema.specs,
        by_customer=schema.split.by_customer,
        baf_columns=is_baf(site.table.names),
    )
    result = Result(
        SiteResults(
            options=options,
            data=data,
            site=figures,
            threshold_only=threshold_only,
            shared_epsilon=shared.privacy.epsilon if shared.privacy else None,
        )
    )
    result.model = found.model.but(card=None)
    if counts := own_card_counts(site, found.model, figures):
        origin = Origin("adapted", options, [site.name], made_from=shared, notes=found.notes)
        validation = alone(assess(found.model, "validation"), site)["frozen"]
        result.model = with_card(found.model, origin, counts, validation, figures["adapted"])
    return result
