"""Write a model as a file that is served without fedfair."""

from importlib.util import find_spec
from pathlib import Path

from fedfair import progress
from fedfair.data.sites import Source, open_site
from fedfair.errors import FedfairError
from fedfair.models.folder import load
from fedfair.models.model import Model
from fedfair.models.naming import with_category_names
from fedfair.options.training import DataOptions
from fedfair.storage.outputs import new_file


def export(
    model: Model | str | Path,
    onnx: str | Path,
    *,
    data: Source | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one ONNX file, from raw columns to `score` and `flag`, and return its path.

    `data` is rows from which a private model's categories get their names.
    """
    if not find_spec("onnx"):
        raise FedfairError("Writing ONNX needs the extra fedfair[onnx]. Run: pip install onnx")
    from fedfair.models.as_onnx.document import onnx_document

    model = model if isinstance(model, Model) else load(model)
    if data is not None:
        model = _with_names(model, data)
    with new_file(onnx, overwrite=overwrite) as draft:
        draft.write_bytes(onnx_document(model))
    return Path(onnx)


def _with_names(model: Model, data: Source) -> Model:
    hashed = [one.column.name for one in model.encoding.inputs if one.hashed]
    if not hashed and model.privacy:
        progress.note("This private model's categories have their names, so --data adds none.")
        return model
    if not hashed:
        raise FedfairError(
            "--data only names a private model's categories, and this one needs none."
        )
    model = with_category_names(model, open_site("", data, DataOptions.of(category=hashed)))
    for one in (one for one in model.encoding.inputs if one.hashed):
        progress.warn(
            f"{len(one.unnamed)} categories of {one.column.name!r} are too rare in these rows to "
            "name, so the file scores them as rare ones."
        )
    return model.but(
        encoding=model.encoding.but(inputs=[one.but(hashed=False) for one in model.encoding.inputs])
    )
