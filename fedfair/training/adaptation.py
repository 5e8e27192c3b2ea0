"""A site finishes the shared model on its own rows. Nothing is sent.

It boosts on from the shared plain model, with any columns of its own, then sets the dial for its
own groups and the threshold for its own negatives. Each step is taken only where the site has the
rows for it, and otherwise the consortium's stands.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from fedfair import progress
from fedfair.catalog import FAMILIES, METHODS
from fedfair.data.customers import names_a_trait
from fedfair.data.names import column_key
from fedfair.data.sites import Site
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.snapshot import take_snapshots
from fedfair.federation.questions import Exchange, alone, ask
from fedfair.metrics.constraint import steered
from fedfair.metrics.leaks import leak_auc
from fedfair.models.model import Model, Recipe
from fedfair.models.naming import with_category_names
from fedfair.models.sums import cut_after
from fedfair.models.vote import Vote
from fedfair.options import Options
from fedfair.options.training import DataOptions
from fedfair.report.document import listed
from fedfair.schema.agreement import agree_schema
from fedfair.schema.columns import Column
from fedfair.schema.dataset import Dataset
from fedfair.schema.preparation import CountLabelsByBin, Prepared
from fedfair.schema.profile import Profile
from fedfair.schema.rows import rows_at
from fedfair.schema.schema import Schema, Split
from fedfair.schema.weighing import weighed
from fedfair.training.dial.training import corrected, train_with_dial, turned, without_dial
from fedfair.training.fitting import fit, new_job, with_threshold
from fedfair.training.runs import can_steer
from fedfair.training.setup import Setup, set_up_alone
from fedfair.training.stopping import chance_gain

FLAGS_FOR_A_THRESHOLD = 10
_RARER_TO_VALIDATE = 10
_CLEARLY_BETTER = 0.99
"""The share of the adapted model's validation loss under which the local one is kept instead."""


@dataclass
class Adaptation:
    model: Model
    kept: Literal["adapted", "shared", "local"]
    shared: Model
    """With the site's own threshold."""
    local: Model | None = None
    notes: list[str] = field(default_factory=list)


def adapt_at(
    site: Site, shared: Model, options: Options, *, threshold_only: bool = False
) -> Adaptation:
    """`options` says whether to steer, by naming a method that needs the group."""
    progress.stage(f"adapting at {site.name}")
    options = options.but(**shared.controls.given)
    if not (split := shared.schema.split).validation_share:
        split = split.but(validation_share=Split().validation_share)
    schema = alone(weighed(shared.schema.but(split=split)), site)
    shared = with_category_names(shared, site).but(schema=schema)
    negatives, positives = validation_labels(site, shared.schema)
    result = Adaptation(shared, "shared", shared)
    if shared.flags_among(negatives, positives) >= FLAGS_FOR_A_THRESHOLD:
        result.model = result.shared = alone(with_threshold(shared), site)[0]
    else:
        result.notes.append(
            f"With {negatives:,} negatives to set a threshold on, it keeps the consortium's."
        )
    if not threshold_only:
        enough = result.shared is not shared and min(negatives, positives) >= _RARER_TO_VALIDATE
        _train(site, result, options, enough)
    if result.shared is not shared:
        result.notes.insert(0, f"Its threshold is {result.model.threshold:.4g}, from its own rows.")
    result.model = _without_demands(site, result.model)
    if result.kept != "shared" or shared.privacy:
        result.model = result.model.but(for_sharing=False, privacy=None)
    return result


def validation_labels(site: Site, schema: Schema) -> list[int]:
    """The site's negatives and positives to set a threshold on."""
    rows = rows_at(site, schema)
    return np.bincount(rows.labels[rows.positions["validation"]], minlength=2).tolist()


def _train(site: Site, result: Adaptation, options: Options, enough: bool) -> None:
    shared = result.shared
    steers = bool(shared.schema.steered) and any(
        METHODS[name].needs_group != "never" for name in options.fairness
    )
    try:
        setup = set_up_alone(site, shared.schema)
        blind = [
            one.spec
            for one in steered(options, shared.schema, 1)
            if steers and not can_steer(setup, one)
        ]
        if not shared.encoding.transform:
            setup = _with_own_columns(site, setup, options, result.notes, blind)
    except NotEnoughData as error:
        result.notes.append(f"It has too few rows to train alone ({error}).")
        return
    steers_here = steers and len(blind) < len(shared.schema.steered)
    recipe = _local_recipe(shared.recipe, steers=steers_here)
    result.local = alone(fit(setup.prepared, recipe, options), site).model
    if blind:
        result.notes.append(
            f"It has no two groups large enough by {listed(blind)}, so there the consortium's "
            "steering stands."
        )
    # A site that cannot count its groups would not notice that their steering is lost.
    risky = bool(blind) and (not steers_here or _more_trees_undo_its_steering(shared))
    if isinstance(shared.scorer, Vote) or shared.group_thresholds:
        result.notes.append(
            "Only the threshold of a vote, or of a model that decides by group, moves."
        )
    elif not enough:
        result.notes.append("It has too few rows to tell whether more trees help, so it adds none.")
    elif _is_finished(shared) and shared.scorer.digest == result.local.scorer.digest:
        result.notes.append("The shared model is the very one that it trains alone.")
    elif not risky or setup.schema != shared.schema:
        adapted = alone(_boosted_on(shared, setup.prepared, options, steers=steers_here), site)
        if not _is_finished(result.local):  # Or joining would get the credit for this step.
            finishing = _boosted_on(result.local, setup.prepared, options, steers=steers_here)
            result.local = alone(finishing, site)
        own, local = (alone(_plain_loss(model), site) for model in (adapted, result.local))
        chance = chance_gain(setup.prepared.labels[1].min(), setup.prepared.rows_per_customer)
        if local < (_CLEARLY_BETTER - chance) * own and not blind:
            result.model, result.kept = result.local, "local"
        elif adapted is not shared:
            result.model, result.kept = adapted, "adapted"


def _is_finished(model: Model) -> bool:
    """Whether finishing it on the rows that it was trained on has nothing to add."""
    return model.recipe.model == "xgboost" and model.recipe.fairness in ("none", "reweight")


def _more_trees_undo_its_steering(model: Model) -> bool:
    """They do where it was steered in training, and not by a dial."""
    if model.recipe.fairness == "none" or model.plain_trees:
        return False
    return not _is_finished(model) or bool(model.controls.monotone)


def _with_own_columns(
    site: Site, setup: Setup, options: Options, notes: list[str], blind: list[str]
) -> Setup:
    """Nobody has asked for these columns, so one that is doubtful stays out unless it is kept."""
    schema, kept = setup.schema, set(map(column_key, options.keep))
    if not (extra := _extra_inputs(site, schema, options)):
        return setup
    whole = set_up_alone(site, schema.but(extra=(*schema.extra, *extra)))
    names = whole.prepared.dataset.encoding.input_names
    leaks = {
        name for name, bins in zip(names, whole.prepared.by_label, strict=True) if leak_auc(bins)
    }
    used = []
    for column in extra:
        doubts = {
            "it nearly gives the label away": column.name in leaks,
            "it may be a protected attribute": names_a_trait(column.name),
            f"it may stand in for {listed(blind)}, which this site cannot check": bool(blind),
        }
        if (why := next(filter(doubts.get, doubts), None)) and column_key(column.name) not in kept:
            notes.append(f"Its column {column.name} is no input, as {why}. --keep overrules that.")
        else:
            used.append(column)
    return set_up_alone(site, schema.but(extra=(*schema.extra, *used)))


def _boosted_on(shared: Model, own: Prepared, options: Options, *, steers: bool) -> Exchange[Model]:
    dataset = _with_extras(shared, own.dataset)
    recipe = (
        shared.recipe.but(fairness="reweight")
        if steers and shared.recipe.fairness == "none"
        else shared.recipe
    )
    job = new_job(replace(own, dataset=dataset), recipe, options)
    plain, given = cut_after(shared.scorer, shared.plain_trees)
    if steers:
        trained = yield from train_with_dial(job, [one[0] for one in own.counts], plain, given)
    else:
        trained = yield from without_dial(job, plain)
    if trained.dial:
        start = np.zeros(trained.dial.size)
        if given:  # The consortium's setting is the last direction.
            start[-1] = 1
        scorer, plain_trees = yield from turned(job, trained, start, keeps=not shared.for_sharing)
    elif job.details["kept_round"] == 1:
        return shared
    else:
        scorer, plain_trees = yield from corrected(
            job, trained.plain, [given.rescaled(trained.slope, 0)] if given else []
        )
    profiles = shared.profiles
    if not dataset.encoding.transform:
        total = yield from ask(CountLabelsByBin(dataset=dataset, thinning=own.thinning))
        by_bin = total["counts"].sum(axis=1)
        rare = [one.rare for one in shared.profiles] or [1.0] * len(shared.encoding.inputs)
        rare += own.rare[len(own.rare) - len(by_bin) + len(rare) :]
        profiles = tuple(map(Profile.of, dataset.encoding.edges, by_bin, rare, total["later"]))
    model = shared.but(
        recipe=recipe,
        schema=dataset.schema,
        encoding=dataset.encoding,
        scorer=scorer,
        plain_trees=plain_trees,
        profiles=profiles,
    )
    return (yield from with_threshold(model))[0]


def _with_extras(shared: Model, own: Dataset) -> Dataset:
    """The shared features, so that the shared trees still read them, and then the site's own."""
    known = {column.name for column in shared.schema.columns}
    new = [i for i, one in enumerate(own.encoding.inputs) if one.column.name not in known]
    encoding = shared.encoding.but(
        inputs=(*shared.encoding.inputs, *(own.encoding.inputs[i] for i in new)),
        edges=np.vstack([shared.encoding.edges, own.encoding.edges[new]]),
    )
    folds = {name: places for name, places in own.out_of_fold.items() if name not in known}
    return own.but(encoding=encoding, out_of_fold=folds)


def _extra_inputs(site: Site, schema: Schema, options: Options) -> tuple[Column, ...]:
    """Its columns that the consortium had no word on, by the rules for any input."""
    taken = [column.name for column in schema.columns]
    taken += [name for grouping in schema.groupings for name in grouping.columns]
    barred = set(map(column_key, [*schema.dropped, schema.split.time or ""]))
    barred -= set(map(column_key, options.keep))
    barred |= set(map(column_key, [*taken, *options.drop, schema.label]))
    if not (new := set(map(column_key, site.table.names)) - barred):
        return ()
    read = {*new, column_key(schema.label)}
    own = DataOptions.of(
        label=schema.label,
        positive=schema.positive,
        negative=schema.negative,
        drop=[name for name in site.table.names if column_key(name) not in read],
        keep=[name for name in options.keep if column_key(name) in new],
        category=[name for name in options.category if column_key(name) in new],
    )
    try:
        return alone(agree_schema(own), site).schema.inputs
    except FedfairError:  # None of them is fit to be an input.
        return ()


def _local_recipe(shared: Recipe, *, steers: bool) -> Recipe:
    """What the site would train alone, to the same end."""
    if shared.model not in FAMILIES or shared.fairness not in METHODS:
        shared = Recipe(model="xgboost", fairness="none")
    if steers == (METHODS[shared.fairness].needs_group != "never"):
        return shared
    return shared.but(fairness="reweight" if steers else "none")


def _plain_loss(model: Model) -> Exchange[float]:
    """Steering raises the loss on purpose, so it is judged without."""
    plain, _ = cut_after(model.scorer, model.plain_trees)
    (snapshot,) = yield from take_snapshots(model.dataset, plain, "validation")
    return snapshot.loss(*snapshot.calibration)


def _without_demands(site: Site, model: Model) -> Model:
    """A site's model never asks for an input that the site did not have."""
    inputs = [
        one
        if one.column.name in site.table and site.table.kind(one.column.name) != "empty"
        else one.but(column=one.column.but(optional=True))
        for one in model.encoding.inputs
    ]
    return model.but(encoding=model.encoding.but(inputs=inputs))
