"""What the coordinator's page shows of the figures that a deployed site released."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field

from fedfair.metrics.constraint import judgements
from fedfair.metrics.intervals import Interval
from fedfair.metrics.verdict import Verdict, overall_verdict
from fedfair.options import Options
from fedfair.report.results import Stored


class Released(Stored):
    """The shared model on the site's test rows. Only an exact run releases more."""

    model_config = ConfigDict(allow_inf_nan=False)

    verdict: Verdict
    unfair_by: list[str]
    """Watched groupings too."""
    customers: int
    """With a positive among those rows."""
    tpr: float | None
    tpr_interval: Interval | None
    fpr: float | None
    fpr_interval: Interval | None
    own_verdict: Verdict | None = None
    own_unfair_by: list[str] = Field(default_factory=list)


def released_by(comparisons: Mapping[str, Any], options: Options) -> dict[str, Released]:
    """A site that sent no figures, or unreadable ones, is left out: the model must not be lost."""
    found = {}
    for name, sent in comparisons.items():
        try:
            frozen, own = sent["federated"]["frozen"], sent.get("adapted")
            found[name] = Released.model_validate(
                {key: frozen.get(key) for key in ("tpr", "tpr_interval", "fpr", "fpr_interval")}
                | {"customers": frozen.get("positive_customers", frozen["positives"]) or 0}
                | _judged(frozen, options)
                | (_judged(own["frozen"], options, "own_") if own else {})
            )
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            continue
    return found


def _judged(frozen: Any, options: Options, prefix: str = "") -> dict[str, Any]:
    every = judgements(options, frozen)
    steered = (one for spec, one in every.items() if spec not in options.only_watched)
    return {
        f"{prefix}verdict": overall_verdict(steered),
        f"{prefix}unfair_by": [spec for spec, one in every.items() if one["verdict"] == "unfair"],
    }
