"""Open a model's folder: model.json beside the scorer's own files. See docs/formats.md."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fedfair.catalog import SCORERS, TRANSFORMS
from fedfair.models.model import CARD, CARD_FORMAT, MANIFEST, MODEL_FORMAT, Model
from fedfair.schema.edges import no_edges
from fedfair.schema.encoding import Encoding
from fedfair.storage.formats import stored_document


def load(folder: str | Path, *, module: object = None) -> Model:
    """Open a saved model. `module` is the user's own torch module, where the model used one."""
    folder = Path(folder)
    if not (folder / MANIFEST).exists() and (folder / "model" / MANIFEST).exists():
        folder /= "model"  # A study's folder stands for the model that it recommends.
    with stored_document(folder / MANIFEST, "model", MODEL_FORMAT) as manifest:
        model = opened(
            manifest, lambda name: (folder / Path(name).name).read_bytes(), folder, module
        )
    if not (folder / CARD).exists():
        return model
    with stored_document(folder / CARD, "model", CARD_FORMAT) as card:
        # The card of another model, or of another threshold, would only mislead.
        own = hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()
        return model.but(card=card) if card.pop("model_sha256") == own else model


def opened(
    manifest: dict[str, Any], read: Callable[[str], bytes], folder: Path, module: object
) -> Model:
    """The inverse of `Model.files`."""
    if manifest["format"] == 1:
        _from_format_1(manifest)
    files = {name: read(name) for name in manifest["files"]}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != manifest["files"][name]:
            raise ValueError(f"{name} has changed since it was saved")
    scorer = resolve_name(SCORERS[manifest["scorer"]]).from_files(files, folder, module)
    plain = (
        "recipe",
        "fpr",
        "alert_rate",
        "threshold",
        "group_thresholds",
        "profiles",
        "plain_trees",
        "constraint",
        "target_ratio",
        "controls",
        "privacy",
        "for_sharing",
    )
    return Model(
        schema=manifest["schema"],
        encoding=_encoding(manifest["encoding"]),
        scorer=scorer,
        **{name: manifest[name] for name in plain if name in manifest or manifest["format"] > 1},
    )


def _encoding(stored: dict[str, Any]) -> Encoding:
    edges = no_edges(len(stored["edges"]))
    for padded, listed in zip(edges, stored["edges"], strict=True):
        padded[: len(listed)] = listed
    transform = stored["transform"]
    if transform:
        transform = resolve_name(TRANSFORMS[transform.pop("kind")])(**transform)
    return Encoding(inputs=stored["inputs"], edges=edges, transform=transform)


def _from_format_1(manifest: dict[str, Any]) -> None:
    schema, inputs = manifest["schema"], manifest["encoding"]["inputs"]
    factors = [factor for grouping in schema["groupings"] for factor in grouping["factors"]]
    for column in [*schema["inputs"], *(one["column"] for one in inputs + factors)]:
        column["unit"] = column.pop("currency", None)
    for one in inputs:
        one["column"]["optional"] = one["categories"] == [None]  # It was reported as no input.
    schema["watched"] = len(schema["groupings"][1:])
