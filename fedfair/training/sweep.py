"""AuditPlan runs at several target ratios: the price of fairness, and a record of the search."""

from collections.abc import Sequence

from fedfair.catalog import METHODS
from fedfair.errors import FedfairError
from fedfair.models.model import Recipe

TARGETS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
MAX_TARGETS = 100


def sweep_targets(given: str | float | Sequence[float]) -> list[float]:
    """From a comma list or a sequence, lowest first."""
    try:
        listed = given.split(",") if isinstance(given, str) else given
        targets = sorted(set(map(float, [listed] if isinstance(listed, int | float) else listed)))
    except (TypeError, ValueError):
        targets = []
    if not (0 < len(targets) <= MAX_TARGETS and all(0 < target <= 1 for target in targets)):
        raise FedfairError(
            f"--target-ratio: give up to {MAX_TARGETS} numbers above 0 and at most 1, as in "
            f"0.6,0.8,0.9 (got {given!r})."
        )
    return targets


def recipes_by_target(
    recipes: Sequence[Recipe], targets: Sequence[float]
) -> list[tuple[Recipe, float | None]]:
    """Each method that steers to a ratio once for each target, and every other method once."""
    if targets and not any(METHODS[recipe.fairness].steers for recipe in recipes):
        raise FedfairError(
            "Nothing here steers to a target ratio. Name a --group, and give --fairness reweight, "
            "or adversarial with a net."
        )
    return [
        (recipe, target)
        for recipe in recipes
        for target in (targets if targets and METHODS[recipe.fairness].steers else [None])
    ]
