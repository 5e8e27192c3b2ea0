"""The outcome of an audit, a selection or an explanation: a JSON document that can be saved."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from fedfair import __version__
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.report.page import write_page
from fedfair.report.results import FORMAT, RESULTS, versions
from fedfair.report.terminal import results_text
from fedfair.storage.formats import json_text, stored_document
from fedfair.storage.outputs import new_file, new_folder


class Result(dict[str, Any]):
    kind: ClassVar[str]
    model: Model | None = None
    """The model that was chosen, where there is one to save."""

    @classmethod
    def of(cls, options: Value, **content: Any) -> Self:
        head = {"format": FORMAT, "kind": cls.kind, "fedfair": __version__, "versions": versions()}
        # Through JSON, so that it equals what is read back from a file.
        return cls(json.loads(json_text(head | {"options": options.model_dump()} | content)))

    def save_json(self, path: str | Path, *, overwrite: bool = False) -> None:
        with new_file(path, overwrite=overwrite) as draft:
            draft.write_text(json_text(self), encoding="utf-8")

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write results.json, report.html, and any chosen model as model/."""
        earlier = _earlier(Path(folder, RESULTS)) if overwrite else {}
        if (kind := earlier.get("kind", "study" if earlier else self.kind)) != self.kind:
            raise FedfairError(
                f"{folder} holds the {kind} of another command. Choose another name."
            )
        with new_folder(folder, marker=RESULTS, overwrite=overwrite) as draft:
            (draft / RESULTS).write_text(json_text(self), encoding="utf-8")
            if self.model:
                self.model.write_into(draft / "model")
            write_page(self, draft)

    def __repr__(self) -> str:
        return results_text(self)


def _earlier(path: Path) -> dict[str, Any]:
    """What is about to be replaced. A damaged result may be, so it reads as none."""
    try:
        with stored_document(path, "result", FORMAT) as document:
            return document
    except FedfairError:
        return {}
