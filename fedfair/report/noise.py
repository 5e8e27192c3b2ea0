"""What a page says where the sites added noise."""

import math

from fedfair.privacy.accounting import DELTA
from fedfair.report.results import Subject

_WEAK_EPSILON = 10
HIDDEN_GROUPS = "A group too small to stand out from the noise is neither shown nor judged."
LABELS_APART = (
    "A customer counts once for each label that they have, so rates that mix the labels, such as "
    "precision, are not known."
)


def budget_text(epsilon: float) -> str:
    return f"ε = {epsilon:.3g}"


def counted(data: Subject, *, noisy: bool) -> str:
    """What a size counts. With noise, a customer counts once however many rows they have."""
    return "customer" if noisy and data.get("by_customer") else "row"


def labels_are_apart(data: Subject, *, noisy: bool) -> bool:
    return counted(data, noisy=noisy) == "customer"


def size_name(data: Subject, *, noisy: bool) -> str:
    return f"{counted(data, noisy=noisy)}s" + ", about" * noisy


def size_text(size: int, data: Subject, *, noisy: bool, part: str = "") -> str:
    """A noisy size is given to three digits."""
    size = round(float(f"{size:.3g}")) if noisy else size
    words = ["about" * noisy, f"{size:,}", part, counted(data, noisy=noisy) + "s" * (size != 1)]
    return " ".join(filter(None, words))


def promise(epsilon: float, data: Subject, delta: float | None = None) -> str:
    unit = counted(data, noisy=True)
    if epsilon > _WEAK_EPSILON:
        return f"Noise is added, but at so large an ε it promises a {unit} almost nothing."
    return (
        f"Noise hides each {unit}: with or without any one, no result is more than "
        f"{math.ceil(10 * math.exp(epsilon)) / 10:,g} times as likely (barring a 1 in "
        f"{1 / (delta or DELTA):,.0f} chance). A smaller ε hides more."
    )


def noise_notes(epsilon: float | None, *consequences: str) -> list[str]:
    """For the top of an audit, a selection or an explanation."""
    if epsilon is None:
        return []
    lead = f"The sites added noise to keep their customers private ({budget_text(epsilon)})."
    return [" ".join([lead, *consequences])]
