"""A model's folder: model.json beside the scorer's own files. See docs/formats.md."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fedfair import __version__
from fedfair.data.edges import MAX_BINS
from fedfair.data.encoding import Encoding
from fedfair.formats import json_text, stored_document
from fedfair.models import SCORERS, TRANSFORMS
from fedfair.models.model import Model
from fedfair.outputs import new_folder

FORMAT = 1
MANIFEST = "model.json"


def save(model: Model, folder: Path, *, overwrite: bool = False) -> None:
    with new_folder(folder, marker=MANIFEST, overwrite=overwrite) as draft:
        write_into(draft, model)


def write_into(folder: Path, model: Model) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents(model).items():
        (folder / name).write_bytes(content)


def contents(model: Model) -> dict[str, bytes]:
    """The files of a model's folder, by name."""
    encoding, files = model.encoding, model.scorer.files(model.encoding)
    transform = encoding.transform
    manifest = {
        "format": FORMAT,
        "fedfair": __version__,
        "recipe": model.recipe.model_dump(),
        "fpr": model.fpr,
        "threshold": model.threshold,
        "group_thresholds": model.group_thresholds,
        "scorer": model.scorer.kind,
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        "encoding": {
            "inputs": [one.model_dump() for one in encoding.inputs],
            "transform": transform and {"kind": transform.kind, **transform.model_dump()},
            "edges": [edges[edges < np.inf].tolist() for edges in encoding.edges],
        },
        "schema": model.layout.model_dump(),
    }
    return files | {MANIFEST: json_text(manifest).encode()}


def load(folder: str | Path, *, module: object = None) -> Model:
    """Open a saved model. `module` is the user's own torch module, where the model used one."""
    folder = Path(folder)
    if not (folder / MANIFEST).exists() and (folder / "model" / MANIFEST).exists():
        folder /= "model"  # A study's folder stands for the model that it recommends.
    with stored_document(folder / MANIFEST, "model", FORMAT) as manifest:
        return opened(
            manifest, lambda name: (folder / Path(name).name).read_bytes(), folder, module
        )


def opened(
    manifest: dict[str, Any], read: Callable[[str], bytes], folder: Path, module: object
) -> Model:
    """The inverse of `contents`."""
    files = {name: read(name) for name in manifest["files"]}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != manifest["files"][name]:
            raise ValueError(f"{name} has changed since it was saved")
    scorer = resolve_name(SCORERS[manifest["scorer"]]).from_files(files, folder, module)
    plain = ("recipe", "fpr", "threshold", "group_thresholds")
    return Model(
        layout=manifest["schema"],
        encoding=_encoding(manifest["encoding"]),
        scorer=scorer,
        **{name: manifest[name] for name in plain},
    )


def _encoding(stored: dict[str, Any]) -> Encoding:
    edges = np.full((len(stored["edges"]), MAX_BINS - 1), np.inf, np.float32)
    for padded, listed in zip(edges, stored["edges"], strict=True):
        padded[: len(listed)] = listed
    transform = stored["transform"]
    if transform:
        transform = resolve_name(TRANSFORMS[transform.pop("kind")])(**transform)
    return Encoding(inputs=stored["inputs"], edges=edges, transform=transform)
