"""A trained model: how to read rows, how to score them, and where the threshold is."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fedfair import __version__
from fedfair.data.reading import stream_table
from fedfair.data.sites import Source
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value
from fedfair.models.scorer import Scorer, step_at
from fedfair.schema.dataset import Dataset, Part
from fedfair.schema.encoding import Encoding
from fedfair.schema.schema import Schema
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder

MODEL_FORMAT = 1


MANIFEST = "model.json"


class Recipe(Value):
    model: str
    fairness: str
    resample: str = "none"

    @property
    def name(self) -> str:
        resample = "" if self.resample == "none" else f"-{self.resample}"
        return f"{self.model}-{self.fairness}{resample}"


class Model(Value):
    """Its methods take rows as a DataFrame or a file. Extra columns are ignored."""

    recipe: Recipe
    schema: Schema
    encoding: Encoding
    scorer: Scorer
    fpr: float
    threshold: float = 0.5
    """Rows that score this or more are flagged. It gave at most `fpr` on the validation rows."""
    group_thresholds: tuple[float, ...] = ()
    """One for each group, in place of `threshold`. Only the method `thresholds` sets them."""

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset(schema=self.schema, encoding=self.encoding)

    @property
    def features(self) -> list[str]:
        """The names of the columns of `transform`."""
        return [feature.column.name for feature in self.encoding.features]

    def transform(self, rows: Source) -> np.ndarray:
        """The float32 matrix that the scorer reads. Stock XGBoost takes it as it is."""
        matrices = [self.encoding.matrix(table) for table in self.tables(rows)]
        return np.concatenate(matrices or [np.empty((0, len(self.features)), np.float32)])

    def predict_proba(self, rows: Source) -> np.ndarray:
        """Two columns, as in scikit-learn: 1 − score, and the score."""
        scores = [self._scores(table) for table in self.tables(rows)]
        score = np.concatenate(scores or [np.empty(0, np.float32)])
        return np.column_stack([1 - score, score])

    def predict(self, rows: Source) -> np.ndarray:
        """1 for each row that is flagged, else 0."""
        return self.score(rows)["flag"].to_numpy()

    def score(self, rows: Source) -> pd.DataFrame:
        """The columns `score` and `flag`, one row for each input row."""
        chunks = list(self.score_in_chunks(rows)) or [pd.DataFrame({"score": [], "flag": []})]
        return pd.concat(chunks, ignore_index=True)

    def score_in_chunks(
        self, rows: Source, unseen: Counter[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """As `score`, in constant memory. `unseen` counts values that training did not name."""
        for table in self.tables(rows, with_group=bool(self.group_thresholds)):
            if unseen is not None:
                unseen.update(self._unseen(table))
            yield self.score_table(table)

    def score_table(self, table: Table) -> pd.DataFrame:
        scores, threshold = self._scores(table), np.array(self.threshold)
        if self.group_thresholds:
            threshold = np.array(self.group_thresholds)[self.schema.groupings[0].codes(table)]
        flags = scores.astype(np.float64) >= threshold
        return pd.DataFrame({"score": scores, "flag": flags.astype(np.int8)})

    def score_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """The scores of rows that are encoded, but not yet transformed."""
        transform = self.encoding.transform
        return self.scorer.scores(transform.apply(inputs) if transform else inputs, self.encoding)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `fedfair.load` and `fedfair predict` read."""
        with new_folder(folder, marker=MANIFEST, overwrite=overwrite) as draft:
            self.write_into(draft)

    def write_into(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            (folder / name).write_bytes(content)

    def files(self) -> dict[str, bytes]:
        """The files of the model's folder, by name."""
        encoding, files = self.encoding, self.scorer.files(self.encoding)
        transform = encoding.transform
        manifest = {
            "format": MODEL_FORMAT,
            "fedfair": __version__,
            "recipe": self.recipe.model_dump(),
            "fpr": self.fpr,
            "threshold": self.threshold,
            "group_thresholds": self.group_thresholds,
            "scorer": self.scorer.kind,
            "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
            "encoding": {
                "inputs": [one.model_dump() for one in encoding.inputs],
                "transform": transform and {"kind": transform.kind, **transform.model_dump()},
                "edges": [edges[edges < np.inf].tolist() for edges in encoding.edges],
            },
            "schema": self.schema.model_dump(),
        }
        return files | {MANIFEST: json_text(manifest).encode()}

    def decision_margins(self, part: Part) -> np.ndarray:
        """Margins, moved so that one threshold flags what the groups' own thresholds would."""
        margins = self.scorer.margins(part)
        if not self.group_thresholds:
            return margins
        shifts = np.array([step_at(own) for own in self.group_thresholds]) - step_at(self.threshold)
        return margins - shifts[part.group(0)]

    def tables(self, rows: Source, *, with_group: bool = False) -> Iterator[Table]:
        """The rows in chunks, each checked to hold the columns that this model reads."""
        columns = [one.column for one in self.encoding.inputs]
        columns += [f.column for f in self.schema.groupings[0].factors] if with_group else []
        names = list(dict.fromkeys(column.name for column in columns))
        text = [column.name for column in columns if column.kind == "text"]
        source = "the data" if isinstance(rows, pd.DataFrame) else str(rows)
        for frame in stream_table(rows, expect=names, text=text, columns=names):
            table = Table(frame, source)
            if absent := [name for name in names if name not in table]:
                raise FedfairError(
                    f"The model needs columns that {source} lacks: {', '.join(map(repr, absent))}. "
                    "Add them; a cell may be empty where its value is unknown."
                )
            yield table

    def _scores(self, table: Table) -> np.ndarray:
        if not table.rows:
            return np.empty(0, np.float32)
        return self.score_inputs(self.encoding.encoded_inputs(table))

    def _unseen(self, table: Table) -> dict[str, int]:
        counts = {
            one.column.name: one.encode(table.text(one.column.name)) == one.categories.index(None)
            for one in self.encoding.inputs
            if one.categories
        }
        for factor in self.schema.groupings[0].factors if self.group_thresholds else ():
            if factor.rule == "values":
                counts[factor.column.name] = factor.codes(table) == len(factor.values)
        return {name: int(other.sum()) for name, other in counts.items() if other.any()}

    def __repr__(self) -> str:
        return f"Model({self.recipe.name}, threshold={self.threshold:.4g})"

    __str__ = __repr__
