"""Write a model as a file that is served without fedfair."""

from importlib.util import find_spec
from pathlib import Path

from fedfair.errors import FedfairError
from fedfair.models.folder import load
from fedfair.models.model import Model
from fedfair.storage.outputs import new_file


def export(model: Model | str | Path, onnx: str | Path, *, overwrite: bool = False) -> Path:
    """Write one ONNX file, from raw columns to `score` and `flag`, and return its path."""
    if not find_spec("onnx"):
        raise FedfairError("Writing ONNX needs the extra fedfair[onnx]. Run: pip install onnx")
    from fedfair.models.as_onnx.document import onnx_document

    model = model if isinstance(model, Model) else load(model)
    with new_file(onnx, overwrite=overwrite) as draft:
        draft.write_bytes(onnx_document(model))
    return Path(onnx)
