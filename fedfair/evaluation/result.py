"""The outcome of any command but a study, as a dict that can be saved."""

from pathlib import Path
from typing import Any

from fedfair.models.model import Model
from fedfair.report.page import write_page
from fedfair.report.results import RESULTS, Results
from fedfair.report.terminal import results_text
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_file, new_folder


class Result(dict[str, Any]):
    model: Model | None = None
    """The model that was chosen, where there is one to save."""

    def __init__(self, results: Results) -> None:
        super().__init__(results.as_json())
        self.document = results

    def note(self, **fields: Any) -> None:
        self.document = self.document.model_copy(update=fields)
        self.update(fields)

    def save_json(self, path: str | Path, *, overwrite: bool = False) -> None:
        with new_file(path, overwrite=overwrite) as draft:
            draft.write_text(json_text(self), encoding="utf-8")

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write results.json, report.html, and any chosen model as model/."""
        with new_folder(folder, marker=RESULTS, overwrite=overwrite) as draft:
            self.write_into(draft)

    def write_into(self, folder: Path, model: str = "model") -> None:
        (folder / RESULTS).write_text(json_text(self), encoding="utf-8")
        if self.model:
            self.model.write_into(folder / model)
        write_page(self.document, folder)

    def __repr__(self) -> str:
        return results_text(self.document)
