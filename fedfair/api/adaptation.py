"""Finish any saved model on one site's file."""

from pathlib import Path
from typing import Any

import numpy as np

from fedfair.api.analysis import Models, one_model
from fedfair.api.repeating import note_command, word_for
from fedfair.api.simulated_sites import SimulatedSites
from fedfair.data.names import column_key
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site, Source
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.assessment import CountSteps, score_curve
from fedfair.evaluation.monitoring.labels import require_sound_labels
from fedfair.evaluation.request import (
    agree_roles,
    describe_sites,
    reading_options,
    size_column,
    weight_named,
)
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange, alone
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.options.adaptation import AdaptOptions
from fedfair.options.analysis import Request
from fedfair.options.simulation import SiteOptions
from fedfair.options.training import RoleOptions
from fedfair.schema.columns import Column
from fedfair.schema.description import Descriptions
from fedfair.schema.holdout import count_periods, first_test_period, timeline_of
from fedfair.schema.schema import Schema, Split
from fedfair.schema.weights import weights_from
from fedfair.training.adaptation import FLAGS_FOR_A_THRESHOLD, validation_labels
from fedfair.training.site_figures import site_result

_TEST_SHARES = 0.05, 0.5
"""The model's own first test period stands, if it leaves about such a share of these rows."""


def adapt(model: Models, data: Source, *, test: Source | None = None, **given: Any) -> Result:
    """More trees, the site's own columns, its own steering and its own threshold.

    The keywords are the command's options, such as `threshold_only`, `group` and `fpr`.
    """
    asked, shared = AdaptOptions.of(**given), one_model(model, "adapt")
    request = Request(**{name: getattr(asked, name) for name in RoleOptions.model_fields})
    reading = reading_options(request, [shared])
    reading = reading.but(
        drop=asked.drop, keep=[*reading.keep, *asked.keep], weight=asked.weight, amount=asked.amount
    )
    (site,) = SimulatedSites(data, test, reading, SiteOptions(clients=1)).sites
    site.name = Path(data).name.split(".")[0] if isinstance(data, str | Path) else "this site"
    shared.warn_of_drift(site.table, accepted=asked.accept_drift)
    _require_effect(shared, asked)
    saved_aim, saved_time = (shared.fpr, shared.alert_rate), shared.schema.split.time
    goal = {
        name: getattr(asked, name) or getattr(shared, name)
        for name in ("fpr", "constraint", "target_ratio")
    }
    goal["alert_rate"] = None if asked.fpr else asked.alert_rate or shared.alert_rate
    shared = shared.but(schema=alone(_schema_at(site, shared, request, asked), site), **goal)
    del goal["fpr" if shared.alert_rate else "alert_rate"]
    if shared.group_thresholds and asked.group:
        raise FedfairError("This model decides by its own groups, so --group cannot change them.")
    options = Options.of(
        **reading.model_dump() | {"keep": asked.keep, "seed": shared.schema.split.seed}, **goal
    ).but(**shared.controls.given)
    moved = (shared.fpr, shared.alert_rate) != saved_aim
    require_sound_labels(site, shared, asked.time or saved_time)
    _require_fit(site, shared, must_move=asked.threshold_only or moved)
    result = site_result(site, shared, options, threshold_only=asked.threshold_only)
    words = ["adapt", word_for(model, "MODEL"), word_for(data, "FRAME"), *asked.as_flags()]
    words += [] if test is None else ["--test", word_for(test, "FRAME")]
    note_command(result, words, [data, test])
    return result


def _require_effect(shared: Model, asked: AdaptOptions) -> None:
    read = set(map(column_key, shared.encoding.input_names))
    grouped = {column_key(name) for one in shared.schema.groupings for name in one.columns}
    for option, names, fixed in ("drop", asked.drop, read), ("keep", asked.keep, grouped - read):
        if stuck := [name for name in names if column_key(name) in fixed]:
            raise FedfairError(
                f"--{option} {stuck[0]!r}: the shared model settled that column. Train it again."
            )


def _require_fit(site: Site, shared: Model, *, must_move: bool) -> None:
    curve = alone(score_curve(CountSteps(model=shared, part="validation")), site)
    if (interval := curve.auc_interval()) and interval[1] < 0.4:
        raise FedfairError(
            f"In {site.table.source} the label {shared.schema.label!r} runs the other way: the "
            "model scores its positives lower than its negatives. Check --label and --positive."
        )
    negatives, positives = validation_labels(site, shared.schema)
    if must_move and shared.flags_among(negatives, positives) < FLAGS_FOR_A_THRESHOLD:
        aim, rate, whose, found = (
            ("an alert rate", shared.alert_rate, "rows", negatives + positives)
            if shared.alert_rate
            else ("an FPR", shared.fpr, "negatives", negatives)
        )
        lacking = int((shared.schema.outcome.at(site) < 0).sum())
        remedy = (
            f"{lacking:,} of its rows lack a label. Label more, or bring" if lacking else "Bring"
        )
        raise NotEnoughData(
            f"Not enough data: a threshold for {aim} of {rate:g} takes "
            f"{FLAGS_FOR_A_THRESHOLD / rate:,.0f} {whose} among the validation rows, and "
            f"{site.table.source} has {found:,}. {remedy} more rows."
        )


def _sizes_at(
    shared: Model, asked: AdaptOptions, descriptions: Descriptions
) -> tuple[Column | None, Column | None]:
    """The columns of the weight and the amount. The model's own stand where the file has them."""
    weight, amount = weight_named(asked.weight, [shared], descriptions), asked.amount
    used = [shared.schema.label, *shared.encoding.input_names]
    if weight and column_key(weight.name) in map(column_key, used):
        raise FedfairError(f"--weight: {weight.name!r} is the label or an input. Name another.")
    if not amount and (own := shared.schema.amount):
        amount = descriptions.names.get(column_key(own.columns[-1].name))
    return weight, size_column("amount", amount, descriptions)


def _schema_at(
    site: Site, shared: Model, request: Request, asked: AdaptOptions
) -> Exchange[Schema]:
    """The model's schema, with this file's label and groups, and test rows that it has."""
    schema = shared.schema
    descriptions, options = yield from describe_sites(request, [shared])
    own = {grouping.spec: grouping for grouping in schema.groupings}
    new = options.but(
        group=[s for s in options.group if s not in own],
        watch=[s for s in options.watch if s not in own],
    )
    named = [(how, name) for how in ("drop", "keep") for name in getattr(asked, how)]
    named += [("time", asked.time)] if asked.time else []
    roles = yield from agree_roles(descriptions, new, request, named, [shared], MIN_ROWS_TO_NAME)
    own |= {grouping.spec: grouping for grouping in roles.groupings}
    split = schema.split
    if roles.by_customer:
        split = split.but(by_customer=True, copies_are_one=False)
    time, test_from, timeline = asked.time or split.time, None, None
    if time and time in site.table and not site.given_test_rows:
        later = (site.table.periods(time) >= (split.test_from or np.inf)).mean()
        test_from, periods = split.test_from, (yield from count_periods(time, roles.label))
        if time != split.time or not _TEST_SHARES[0] <= later <= _TEST_SHARES[1]:
            test_from = first_test_period(periods)
        timeline = timeline_of(periods, test_from)
    weight, amount = _sizes_at(shared, asked, descriptions)
    share = Split().test_share if test_from is None else 0
    return schema.but(
        label=roles.label.column,
        positive=roles.label.positive,
        negative=roles.label.negative,
        groupings=[own[spec] for spec in options.specs],
        watched=len(options.specs) - len(options.group),
        dropped=[*schema.dropped, schema.label, *filter(None, [time, weight and weight.name])],
        **weights_from(weight, amount),
        split=split.but(
            time=None if test_from is None else time,
            test_from=test_from,
            timeline=timeline,
            test_share=share,
        ),
    )
