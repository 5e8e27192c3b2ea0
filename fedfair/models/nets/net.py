"""A network with its weights and its scaling: the scorer of every net family."""

import json
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import FiniteFloat, model_validator

from fedfair.errors import FedfairError, refusal
from fedfair.models.nets.dense import Dense
from fedfair.models.nets.network import NO_HEAD, Network, one_thread
from fedfair.models.nets.own import keep, kept
from fedfair.models.nets.scaling import ARRAYS, Scaling
from fedfair.models.scorer import MARGIN_LIMIT, MARGIN_UNIT, SCORES, Scorer, grid_steps
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part
from fedfair.storage.formats import json_text, require_format

Family: TypeAlias = Literal["logistic", "mlp", "resnet", "ft-transformer", "own"]
FORMAT = 1
_SETTINGS, _TENSORS = "net.json", "net.safetensors"
_SCALING = "scaling/"


@lru_cache(maxsize=8)
def network_of(family: str, widths: tuple[int, ...], module: str | None) -> Network:
    if family == "logistic":
        return Dense(sum(widths), 1)
    if family == "mlp":
        return Dense(sum(widths), 64, 32, 1)
    from fedfair.models.nets.torch_network import torch_network

    return torch_network(family, widths, module)


class Net(Scorer):
    """Its log-odds are `slope` × the network's output + `offset`."""

    kind: ClassVar[str] = "net"

    family: Family
    module: str | None = None
    """For the family `own`: the name under which this process keeps the user's module."""
    scaling: Scaling
    weights: np.ndarray
    slope: FiniteFloat = 1.0
    offset: FiniteFloat = 0.0

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if self.weights.dtype != np.float32 or self.weights.shape != (self.network.size,):
            raise ValueError("the weights do not fit the network")
        return self

    @property
    def network(self) -> Network:
        return network_of(self.family, self.scaling.widths, self.module)

    def margins(self, part: Part) -> np.ndarray:
        """The network runs once for its weights, whatever the calibration."""

        def outputs() -> np.ndarray:
            scaled = self.scaling.of_part(part.leading(len(self.scaling.edges)))
            return self._through(self.network.outputs, scaled)

        return self._on_grid(part.derived("net", self._identity, outputs))

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        outputs = self._through(self.network.outputs, self.scaling.scaled(matrix))
        return SCORES[grid_steps(self._on_grid(outputs))]

    def rescaled(self, slope: float, offset: float) -> Self:
        return self.but(slope=slope * self.slope, offset=slope * self.offset + offset)

    def hidden(self, part: Part, rows: np.ndarray | None = None) -> np.ndarray:
        """Rows by the units of the last hidden layer, in float64. For `logistic`, its inputs."""
        scaled = self.scaling.of_part(part)
        return self._through(self.network.hidden, scaled if rows is None else scaled[rows])

    @property
    def head(self) -> np.ndarray:
        """By how much each unit of the last hidden layer raises the log-odds."""
        matrix = self.network.tensors(self.weights)[self._head_name].astype(np.float64)
        return self.slope * (matrix[1] - matrix[0] if len(matrix) == 2 else matrix[0])

    def with_hidden_map(self, matrix: np.ndarray, shift: np.ndarray) -> Self:
        """The net whose last layer reads `hidden @ matrix + shift` in place of `hidden`."""
        weights = self.weights.copy()
        head = self.network.tensors(weights)[self._head_name]
        head[:] = head @ matrix.T
        return self.but(weights=weights, offset=self.offset + float(shift @ self.head))

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        from safetensors.numpy import save

        settings = {
            "format": FORMAT,
            "family": self.family,
            "scaling": self.scaling.method,
            "slope": self.slope,
            "offset": self.offset,
        }
        tensors = self.network.tensors(self.weights)
        tensors |= {_SCALING + name: getattr(self.scaling, name) for name in ARRAYS}
        return {_SETTINGS: json_text(settings).encode(), _TENSORS: save(tensors)}

    @classmethod
    def from_files(cls, files: dict[str, bytes], folder: Path, module: object) -> Self:
        from safetensors import SafetensorError
        from safetensors.numpy import load

        settings = json.loads(files[_SETTINGS])
        require_format(folder / _SETTINGS, settings["format"], FORMAT)
        try:
            tensors = load(files[_TENSORS])
        except SafetensorError as error:
            raise ValueError(f"{_TENSORS}: {error}") from error
        arrays = {name: tensors.pop(_SCALING + name) for name in ARRAYS}
        scaling = Scaling(method=settings["scaling"], **arrays)
        family, name = settings["family"], None
        if family == "own":
            if module is None:
                raise FedfairError(
                    f"The model at {folder} was trained with your own torch module, and a model "
                    "holds no code. Open it in Python: fedfair.load(folder, module=your_module)."
                )
            name = keep(module)
        shapes = network_of(family, scaling.widths, name).shapes
        saved = {name: tensor.shape for name, tensor in tensors.items()}
        if odd := sorted(shapes.items() ^ saved.items()):
            raise FedfairError(
                f"The weights in {folder / _TENSORS} do not fit the network, starting with "
                f"{odd[0][0]!r}. The module must be built like the one that was trained."
            )
        return cls(
            family=family,
            module=name,
            scaling=scaling,
            weights=np.concatenate([tensors[name].ravel() for name in shapes]),
            slope=settings["slope"],
            offset=settings["offset"],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Where scikit-learn or the user pickles a model, the user's module goes with it."""
        fields = {name: getattr(self, name) for name in Net.model_fields}
        return _unpickled, (fields, self.module and kept(self.module))

    @property
    def _head_name(self) -> str:
        if self.network.head is None:
            raise FedfairError(NO_HEAD)
        return self.network.head

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        return self.family, self.module, self.scaling.digest, self.weights.tobytes()

    def _through(self, layers: Callable[..., np.ndarray], scaled: np.ndarray) -> np.ndarray:
        rows, size = np.arange(len(scaled)), self.network.chunk_rows
        chunks = np.split(rows, range(size, len(rows), size))
        with one_thread():
            return np.concatenate(
                [layers(self.weights, self.scaling.inputs(scaled, at, np.float64)) for at in chunks]
            )

    def _on_grid(self, outputs: np.ndarray) -> np.ndarray:
        log_odds = self.slope * log_odds_of(outputs) + self.offset
        # Training has its own check, and no row may fail a private answer.
        if self.family != "own":
            log_odds = np.nan_to_num(log_odds, nan=-np.inf)
        if np.isnan(log_odds).any():
            raise refusal("The net's scores turned NaN, so the run was stopped.")
        return np.rint((log_odds * MARGIN_UNIT).clip(-MARGIN_LIMIT, MARGIN_LIMIT)).astype(np.int32)


def log_odds_of(outputs: np.ndarray) -> np.ndarray:
    """A network gives the log-odds, or one logit for each label."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]


def _unpickled(fields: dict[str, Any], module: object) -> Net:
    return Net.model_validate(fields | {"module": None if module is None else keep(module)})
