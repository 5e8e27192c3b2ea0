"""What a deployed site gains over training alone."""

from typing_extensions import TypedDict

from fedfair.data.sites import Site
from fedfair.errors import NotEnoughData
from fedfair.evaluation.assessment import assess
from fedfair.federation.questions import alone
from fedfair.metrics.figures import Figures
from fedfair.models.model import Model
from fedfair.options.training import Options
from fedfair.schema.schema import Schema
from fedfair.training.fitting import fit
from fedfair.training.setup import set_up_alone


class Comparison(TypedDict):
    federated: Figures | None
    local: Figures | None
    skipped: str | None


def local_comparison(site: Site, schema: Schema, model: Model, options: Options) -> Comparison:
    """A site's own model beside the federated one, both on its own test rows. Nothing is sent.

    Where the site cannot train alone, "local" is None and "skipped" says why.
    """
    comparison: Comparison = {
        "federated": alone(assess(model, "test"), site),
        "local": None,
        "skipped": None,
    }
    try:
        setup = alone(set_up_alone(site, schema), site)
        own = alone(fit(setup.prepared, model.recipe, options), site).model
    except NotEnoughData as error:
        return comparison | {"skipped": f"not enough data: {error}"}
    return comparison | {"local": alone(assess(own, "test"), site)}
