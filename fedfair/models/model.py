"""A trained model: how to read rows, how to score them, and where the threshold is."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat, model_validator

from fedfair import __version__, progress
from fedfair.data.indexing import ROWS_AT_ONCE, blocks
from fedfair.data.reading import stream_table
from fedfair.data.sites import Source
from fedfair.data.table import Table
from fedfair.federation.wire import Value
from fedfair.models.drift import BatchCheck
from fedfair.models.identified import Ids, identified
from fedfair.models.one_row import RowEncoder
from fedfair.models.scorer import Scorer, step_at
from fedfair.options.controls import Controls
from fedfair.schema.columns import Column, require_columns
from fedfair.schema.dataset import Dataset
from fedfair.schema.encoding import Encoding
from fedfair.schema.groups import Factor
from fedfair.schema.part import Part
from fedfair.schema.profile import Profile
from fedfair.schema.schema import Schema
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder

MODEL_FORMAT, CARD_FORMAT = 2, 1
MANIFEST, CARD = "model.json", "card.json"


class Recipe(Value):
    model: str
    fairness: str
    resample: str = "none"

    @property
    def name(self) -> str:
        resample = "" if self.resample == "none" else f"-{self.resample}"
        return f"{self.model}-{self.fairness}{resample}"


class Privacy(Value):
    epsilon: float
    delta: float
    simulated: bool
    """Then its noise came from a known seed, and protects nobody."""


class Model(Value):
    """Its methods take rows as a DataFrame or a file. Extra columns are ignored.

    A batch that looks like a broken feed is refused, unless `accept_drift`.
    """

    recurs: ClassVar[bool] = True

    recipe: Recipe
    schema: Schema
    encoding: Encoding
    scorer: Scorer
    fpr: float = Field(gt=0, lt=1)
    alert_rate: float | None = Field(default=None, gt=0, lt=1)
    """The share of all rows to flag, where that set the threshold. `fpr` is then what it gave."""
    threshold: FiniteFloat = 0.5
    """Rows that score this or more are flagged. It gave at most `fpr` on the validation rows."""
    group_thresholds: tuple[FiniteFloat, ...] = ()
    """One for each group, in place of `threshold`. Only the method `thresholds` sets them."""
    constraint: Literal["fpr", "parity"] = "fpr"
    target_ratio: float = Field(default=0.9, gt=0, le=1)
    """What it was steered to, and so what a site steers it to."""
    controls: Controls = Controls()
    """What its trees were held to, as those that a site adds are."""
    profiles: tuple[Profile, ...] = ()
    """Of each input in training. A model of format 1 has none."""
    plain_trees: int | None = Field(default=None, ge=1)
    """Where the first trees are the unmitigated model, and the rest make it fair: how many."""
    privacy: Privacy | None = None
    """Of the command that trained it, where the sites added noise."""
    for_sharing: bool = True
    """False once a site has trained it on its own rows, with no floor of sites and no noise."""
    card: dict[str, Any] | None = Field(default=None, repr=False)
    """The content of card.json. Scoring needs none, and a model of format 1 has none."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if len(self.group_thresholds) not in (0, *self.schema.sizes[:1]):
            raise ValueError("the thresholds do not fit the groups")
        if len(self.profiles) not in (0, len(self.encoding.inputs)):
            raise ValueError("the profiles do not fit the inputs")
        return self

    def flags_among(self, negatives: float, positives: float) -> float:
        """How many of so many rows its threshold is meant to flag, and so rests on."""
        if self.alert_rate:
            return (negatives + positives) * self.alert_rate
        return negatives * self.fpr

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset(schema=self.schema, encoding=self.encoding)

    @property
    def features(self) -> list[str]:
        """The names of the columns of `transform`."""
        return [feature.column.name for feature in self.encoding.features]

    def transform(self, rows: Source, *, accept_drift: bool = False) -> np.ndarray:
        """The float32 matrix that the scorer reads. Stock XGBoost takes it as it is."""
        batches = self.batches(rows, accept_drift=accept_drift)
        matrices = [self.encoding.transformed(inputs) for _, inputs in batches]
        return np.ascontiguousarray(np.concatenate(matrices))

    def predict_proba(self, rows: Source, *, accept_drift: bool = False) -> np.ndarray:
        """Two columns, as in scikit-learn: 1 − score, and the score."""
        batches = self.batches(rows, accept_drift=accept_drift)
        score = np.concatenate([self.score_inputs(inputs) for _, inputs in batches])
        return np.column_stack([1 - score, score])

    def predict(self, rows: Source, *, accept_drift: bool = False) -> np.ndarray:
        """1 for each row that is flagged, else 0."""
        return self.score(rows, accept_drift=accept_drift)["flag"].to_numpy()

    def score(self, rows: Source, *, id: Ids = None, accept_drift: bool = False) -> pd.DataFrame:
        """The columns `score` and `flag`, one row for each input row, with a frame's index.

        `id` names one or more columns to copy in front of them.
        """
        return pd.concat(self.score_in_chunks(rows, id=id, accept_drift=accept_drift))

    def score_in_chunks(
        self, rows: Source, *, id: Ids = None, accept_drift: bool = False
    ) -> Iterator[pd.DataFrame]:
        """As `score`, in constant memory. A broken feed may be refused after the last chunk."""
        chunks = (scored for _, scored in self.scored_batches(rows, accept_drift=accept_drift))
        return identified(chunks, rows, id, self.encoding)

    def scored_batches(
        self, rows: Source, *, accept_drift: bool = False
    ) -> Iterator[tuple[Table, pd.DataFrame]]:
        done = 0
        for table, inputs in self.batches(rows, accept_drift=accept_drift, with_group=True):
            start, done = done, done + table.rows
            index = rows.index[start:done] if isinstance(rows, pd.DataFrame) else range(start, done)
            scores = self.score_inputs(inputs)
            flags = self.flags(scores, table).astype(np.int8)
            yield table, pd.DataFrame({"score": scores, "flag": flags}, index)

    def score_one(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """`score` and `flag` of one row, as `score` gives them. Threads may call it at once."""
        table, inputs = self._row_encoder.encoded(row)
        scores = self.score_inputs(inputs)
        return {"score": float(scores[0]), "flag": int(self.flags(scores, table)[0])}

    @cached_property
    def _row_encoder(self) -> RowEncoder:
        return RowEncoder(self.encoding.inputs, self.columns(with_group=True))

    def columns(self, *, with_group: bool) -> list[Column]:
        """Those that it reads. `with_group` is for `flags`."""
        factors = self._deciding_factors if with_group else ()
        groups = [factor.column.but(optional=False) for factor in factors]
        return [*(one.column for one in self.encoding.inputs), *groups]

    @property
    def _deciding_factors(self) -> Sequence[Factor]:
        return self.schema.groupings[0].factors if self.group_thresholds else ()

    def flags(self, scores: np.ndarray, table: Table) -> np.ndarray:
        threshold = self.own_thresholds(table) if self.group_thresholds else self.threshold
        return scores.astype(np.float64) >= threshold

    def own_thresholds(self, table: Table) -> np.ndarray:
        """That of each row's group, where the model has `group_thresholds`."""
        return np.array(self.group_thresholds)[self.schema.groupings[0].codes(table)]

    def score_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """The scores of rows that are encoded, but not yet transformed."""
        return self.scorer.scores(self.encoding.transformed(inputs), self.encoding)

    def score_table(self, table: Table) -> np.ndarray:
        """Of at least one row, without the whole table's inputs in memory."""
        spans = map(table.take, blocks(table.rows, ROWS_AT_ONCE))
        return np.concatenate([self.score_inputs(self.encoding.encoded_inputs(s)) for s in spans])

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `fedfair.load` and `fedfair predict` read."""
        with new_folder(folder, marker=MANIFEST, overwrite=overwrite) as draft:
            self.write_into(draft)

    def write_into(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in (files := self.files()).items():
            (folder / name).write_bytes(content)
        if self.card:
            from fedfair.report.card import write_card_page

            write_card_page(self.card, folder)
            card = self.card | {"model_sha256": hashlib.sha256(files[MANIFEST]).hexdigest()}
            (folder / CARD).write_text(json_text(card), encoding="utf-8")

    def files(self) -> dict[str, bytes]:
        """The files of the model's folder that scoring reads, by name."""
        encoding, files = self.encoding, self.scorer.files(self.encoding)
        transform = encoding.transform
        manifest = {
            "format": MODEL_FORMAT,
            "fedfair": __version__,
            "recipe": self.recipe.model_dump(),
            "privacy": self.privacy and self.privacy.model_dump(),
            "for_sharing": self.for_sharing,
            "fpr": self.fpr,
            "alert_rate": self.alert_rate,
            "constraint": self.constraint,
            "target_ratio": self.target_ratio,
            "controls": self.controls.given,
            "threshold": self.threshold,
            "group_thresholds": self.group_thresholds,
            "plain_trees": self.plain_trees,
            "scorer": self.scorer.kind,
            "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
            "encoding": {
                "inputs": [one.model_dump() for one in encoding.inputs],
                "transform": transform and {"kind": transform.kind, **transform.model_dump()},
                "edges": [edges[edges < np.inf].tolist() for edges in encoding.edges],
            },
            "schema": self.schema.model_dump(),
            "profiles": [profile.model_dump() for profile in self.profiles],
        }
        return files | {MANIFEST: json_text(manifest).encode()}

    def decision_margins(self, part: Part) -> np.ndarray:
        """Margins, moved so that one threshold flags what the groups' own thresholds would."""
        margins = self.scorer.margins(part)
        if not self.group_thresholds:
            return margins
        shifts = np.array([step_at(own) for own in self.group_thresholds]) - step_at(self.threshold)
        return margins - shifts[part.group(0)]

    def batches(
        self, rows: Source, *, accept_drift: bool = False, with_group: bool = False
    ) -> Iterator[tuple[Table, np.ndarray]]:
        """The rows in chunks, each with its encoded inputs. `with_group` is for `flags`."""
        factors = self._deciding_factors if with_group else ()
        columns = self.columns(with_group=with_group)
        names = list(dict.fromkeys(column.name for column in columns))
        text = [column.name for column in columns if column.kind == "text"]
        source = "the data" if isinstance(rows, pd.DataFrame) else str(rows)
        check, ungrouped = BatchCheck(self.encoding.inputs, self.profiles, accepted=accept_drift), 0
        for frame in stream_table(rows, expect=names, text=text, columns=names, every_row=True):
            table = Table(frame, source)
            require_columns(columns, table)
            check.add(table, inputs := self.encoding.encoded_inputs(table))
            ungrouped += sum(
                (f.codes(table) == len(f.values)).sum() for f in factors if f.rule == "values"
            )
            yield table, inputs
        check.finish()
        if ungrouped:
            progress.warn(
                f"{ungrouped:,} rows have a group unseen in training, and got the common threshold."
            )

    def warn_of_drift(self, table: Table, *, accepted: bool = True) -> None:
        """For an audit, which measures the model on the rows as they are."""
        stride = table.rows // 10_000
        sample = table.take(np.arange(0, table.rows, stride)) if stride > 1 else table
        if all(one.column.name in table or one.column.optional for one in self.encoding.inputs):
            check = BatchCheck(self.encoding.inputs, self.profiles, accepted=accepted)
            check.add(sample, self.encoding.encoded_inputs(sample))
            check.finish(with_notes=False)

    def __repr__(self) -> str:
        return f"Model({self.recipe.name}, threshold={self.threshold:.4g})"

    __str__ = __repr__
