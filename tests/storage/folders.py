"""Toy outputs, and all that can be seen of a folder."""

import json

from fedfair.storage.outputs import new_folder

EARLIER = ["model/model.json", "model/weights", "runs/old/model.json", "sites/a/cards/card.md"]
LATER = ["model/model.json", "model/weights", "runs/new/model.json", "report.html"]


def write(folder, text, names=(), *, fault=None, kind="study", overwrite=True):
    with new_folder(folder, marker="results.json", overwrite=overwrite) as draft:
        (draft / "results.json").write_text(json.dumps({"format": 1, "kind": kind, "text": text}))
        for name in names:
            put(draft / name, text)
        if fault:
            raise fault


def written(folder):
    return json.loads((folder / "results.json").read_text())["text"]


def put(file, text="mine"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def contents(folder, *, hidden=True):
    """Every file's bytes, by its path in the folder."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
    shown = {name: file for name, file in files.items() if hidden or not name.startswith(".")}
    return {name: file.read_bytes() for name, file in shown.items() if file.is_file()}
