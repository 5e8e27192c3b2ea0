"""Give a model its card. The counts for it are asked for beside its test figures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fedfair.evaluation.calibration import calibration
from fedfair.evaluation.disclosure import without_remainders
from fedfair.evaluation.monitoring.reference import count_reference, sides_of_split
from fedfair.evaluation.noisy.calibration import noisy_calibration
from fedfair.federation.questions import Exchange, together
from fedfair.metrics.figures import Decisions, Figures
from fedfair.models.model import CARD_FORMAT, Model
from fedfair.options import Options
from fedfair.privacy.budget import Budget
from fedfair.report.results.calibration import Calibration
from fedfair.report.results.card import Ancestor, CardResults, Reference, read_card
from fedfair.schema.holdout import split_notes
from fedfair.schema.weights import Weights

_CALIBRATION = 0.4
"""Of what the card may spend on the test rows."""


class CardCounts(NamedTuple):
    reference: Reference
    calibration: Calibration | None


class Origin(NamedTuple):
    """Who made a model, and how."""

    arm: str
    options: Options
    sites: Sequence[str]
    roster: str | None = None
    left_out: Mapping[str, str] = {}
    made_from: Model | None = None
    notes: Sequence[str] = ()


def count_for_card(model: Model, rows: float) -> Exchange[CardCounts]:
    """In one round. `rows` is about how many have a label."""
    reference = count_reference(model, sides_of_split(model, rows))
    return CardCounts(*(yield from together(reference, calibration(model))))


def count_for_card_noisily(
    model: Model, rows: float, training: Budget, testing: Budget
) -> Exchange[CardCounts]:
    budgets = training, testing.part(1 - _CALIBRATION)
    found = yield from together(
        count_reference(model, sides_of_split(model, rows, noisy=True), budgets),
        noisy_calibration(model, testing.part(_CALIBRATION)),
    )
    return CardCounts(*found)


def with_card(
    model: Model, origin: Origin, counts: CardCounts, validation: Decisions, test: Figures | None
) -> Model:
    """Call it after the last question: a card holds the date, on which no question may depend."""
    schema, privacy = model.schema, model.privacy
    card = CardResults(
        format=CARD_FORMAT,
        recipe=model.recipe.name,
        arm=origin.arm,
        threshold=model.threshold,
        decides_by_group=bool(model.group_thresholds),
        for_sharing=model.for_sharing,
        epsilon=privacy.epsilon if privacy else None,
        delta=privacy.delta if privacy else None,
        simulated_noise=bool(privacy and privacy.simulated),
        options=origin.options.but(
            seed=schema.split.seed,
            group=schema.steered,
            watch=schema.specs[len(schema.steered) :],
            target_ratio=model.target_ratio,
            alert_rate=model.alert_rate,
            time=origin.options.time or schema.split.time,
            weight=origin.options.weight or _column_of(schema.weight),
            amount=origin.options.amount or _column_of(schema.amount),
        ),
        data={
            "sites": list(origin.sites),
            "roster": origin.roster,
            "label": schema.label,
            "positive": list(schema.positive),
            "groups": schema.specs,
            "by_customer": schema.split.by_customer,
            "time": schema.split.time,
            "split": split_notes(schema.split, 0) if test else [],
            "inputs": {one.column.name: one.column.kind for one in model.encoding.inputs},
            "left_out": dict(origin.left_out),
        },
        made_from=_ancestor(origin.made_from) if origin.made_from else None,
        validation=validation,
        test=test and test["frozen"],
        auc=(test or {}).get("auc"),
        auc_interval=(test or {}).get("auc_interval"),
        calibration=counts.calibration,
        notes=list(origin.notes),
        reference=counts.reference,
    )
    noisy = any(side["flags"]["noise"] for one in card.reference["counts"].values() for side in one)
    if model.for_sharing and not noisy:
        card = without_remainders(card, model)
    return model.but(card=card.as_json())


def _column_of(sizes: Weights | None) -> str | None:
    return sizes.columns[-1].name if sizes else None


def _ancestor(model: Model) -> Ancestor:
    """A threshold that is moved month after month still leads back to the training."""
    card = read_card(model.card)
    if card and card.made_from:
        return card.made_from
    return {
        "recipe": model.recipe.name,
        "created": card.created if card else None,
        "sites": card.data["sites"] if card else [],
        "roster": card.data["roster"] if card else None,
        "epsilon": model.privacy.epsilon if model.privacy else None,
        "flags": card.options.as_flags() if card else [],
    }
