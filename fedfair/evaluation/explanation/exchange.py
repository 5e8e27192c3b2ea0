"""The explanation as an exchange, the same for one file and for a consortium."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fedfair import progress
from fedfair.data.names import column_key
from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.data.spellings import number_label
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.explanation.contributions import Background, agree_background, has_shap
from fedfair.evaluation.explanation.effects import Design, estimate_effect
from fedfair.evaluation.explanation.importance import extreme_groups, gap_carried, weigh_inputs
from fedfair.evaluation.explanation.noisy import explain_noisily
from fedfair.evaluation.explanation.proxies import find_proxies
from fedfair.evaluation.request import agree_roles, describe_sites, shared_split
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange
from fedfair.models.model import Model
from fedfair.options.analysis import ExplainOptions
from fedfair.privacy.budget import Budget
from fedfair.report.results import Subject
from fedfair.report.results.analysis import Explained, ExplanationResults
from fedfair.schema.dataset import Dataset
from fedfair.schema.description import Descriptions
from fedfair.schema.groups import parse_grouping
from fedfair.schema.rows import PartName
from fedfair.schema.schema import Schema, Split


class Explanation(Result):
    """The content of `explain --json`, as a dict."""

    def table(self) -> pd.DataFrame:
        """One row for each input: its importance in each model, and its AUC for the group."""
        columns = {name: figures["importance"] for name, figures in self["models"].items()}
        return pd.DataFrame(
            columns | {"group_auc": {p["input"]: p["auc"] for p in self["proxies"]}}
        )


def federated_explanation(
    options: ExplainOptions,
    models: Mapping[str, Model],
    floor: int = MIN_ROWS_TO_NAME,
    budget: Budget | None = None,
) -> Exchange[Explanation]:
    """Explain `models` side by side. Proxies and effects are among the first one's inputs."""
    if not models:
        raise FedfairError("Give a model to explain.")
    if budget and options.effect:
        raise FedfairError("--effect weighs rows without a bound, so it needs --exact.")
    descriptions, given = yield from describe_sites(options, models.values())
    known = descriptions.names
    if not options.group:
        own = next(iter(models.values())).schema.groupings
        present = [g.spec for g in own if all(column_key(name) in known for name in g.columns)]
        given = given.but(group=present)
    named = [("ignore", name) for name in options.ignore]
    given = given.but(group=given.group[:1], watch=())
    roles = yield from agree_roles(descriptions, given, options, named, models.values(), floor)
    part: PartName = "test" if options.rows == "all" else options.rows
    split = Split(test_share=1, by_customer=roles.by_customer)
    if options.rows != "all":
        split = shared_split(models.values(), options.rows).split
    schema = {
        "label": roles.label.column,
        "positive": roles.label.positive,
        "negative": roles.label.negative,
        "groupings": roles.groupings,
        "watched": 0,
    }
    models = {n: m.but(schema=m.schema.but(split=split, **schema)) for n, m in models.items()}

    first = next(iter(models.values()))
    effects = []
    if options.effect:
        background = yield from agree_background(first.encoding.inputs)
        designs = [
            _design(spec, descriptions, first.schema, background, part, options.ignore)
            for spec in options.effect
        ]
        for design in designs:
            effects.append((yield from estimate_effect(design)))
    figures = yield from (
        explain_noisily(models, part, options.sample, budget)
        if budget
        else explain_models(models, part, options.sample)
    )
    data = Subject(
        sites=list(descriptions.sites), label=roles.label.column, groups=list(given.group)
    )
    return Explanation(ExplanationResults(options=options, data=data, **figures, effects=effects))


def explain_models(models: Mapping[str, Model], part: PartName, sample: int) -> Exchange[Explained]:
    weighed, plains = {}, []
    for name, model in models.items():
        progress.step(f"weighing the inputs of {name}")
        plain, typical = model.dataset, None
        if not has_shap(model):
            typical, encoding = yield from agree_background(model.encoding.inputs)
            plain = plain.but(encoding=encoding)
        weighed[name] = yield from weigh_inputs(model, plain, part, typical, sample)
        plains.append(plain)
        if not weighed[name].figures["rows"]:
            raise NotEnoughData(
                f"Not enough data: no group has {MIN_ROWS_TO_NAME} labelled rows to explain the "
                "model on. Bring more rows, or use --rows all."
            )

    first, reference = next(iter(models.values())), next(iter(weighed.values()))
    groups = next((grouping.names for grouping in first.schema.groupings), [])
    pair = extreme_groups(reference, first.fpr)
    for name, model in models.items():
        figures = weighed[name].figures
        if pair and not model.group_thresholds:
            figures["fpr_gap"], carried = gap_carried(weighed[name], pair, first.fpr)
            figures["gap_carried"] = dict(
                zip(model.encoding.input_names, carried.tolist(), strict=True)
            )
    proxies = yield from find_proxies(plains[0], part, reference.rows)
    return {
        "models": {name: one.figures for name, one in weighed.items()},
        "gap_between": [groups[group] for group in pair] if pair else None,
        "proxies": proxies,
    }


def _design(
    spec: str,
    descriptions: Descriptions,
    schema: Schema,
    background: Background,
    part: PartName,
    ignored: Sequence[str],
) -> Design:
    inputs = [column_key(one.column.name) for one in background.encoding.inputs]
    if column_key(spec) in inputs:
        spec = _usual_cut(background, inputs.index(column_key(spec)))
    try:
        condition = parse_grouping(spec, descriptions.columns())
    except FedfairError as error:
        raise FedfairError(str(error).replace("--group", "--effect")) from None
    factor, key = condition.factors[0], column_key(condition.columns[0])
    if len(condition.factors) > 1 or factor.rule in ("values", "bands"):
        example = "=VALUE" if factor.column.kind == "text" else ">=50"
        raise FedfairError(
            f"--effect {spec!r}: give one condition, as in '{factor.column.name}{example}'."
        )
    if key == column_key(schema.label):
        raise FedfairError(f"--effect {spec!r}: that is the label. Name one of its causes.")
    apart = {key, *map(column_key, ignored)}
    grouped = {column_key(name) for one in schema.groupings for name in one.columns}
    return Design(
        dataset=Dataset(schema=schema, encoding=background.encoding),
        part=part,
        condition=condition,
        treated=int(factor.rule != "="),
        adjusted=tuple(index for index, name in enumerate(inputs) if name not in apart),
        adjusts_group=bool(grouped) and not grouped & apart,
    )


def _usual_cut(background: Background, index: int) -> str:
    """A bare column means yes where it holds yes and no, and above its median where numbers."""
    one = background.encoding.inputs[index]
    if one.categories:
        yes = [label for label in one.categories if label and label.lower() in ("yes", "true")]
        return f"{one.column.name}={yes[0]}" if yes else one.column.name
    edges = background.encoding.edges[index]
    if not len(edges := edges[edges < np.inf]):
        return f"{one.column.name}>0"
    typical = background.typical[:, index]
    typical = typical[~np.isnan(typical)]
    median = typical[len(typical) // 2] if len(typical) else edges[len(edges) // 2]
    cut = float(f"{max(median, edges[0]):.6g}")
    return f"{one.column.name}>={number_label(cut)}"
