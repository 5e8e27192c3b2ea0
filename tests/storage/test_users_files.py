"""An output touches only what fedfair wrote."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import fedfair
from fedfair import FedfairError
from fedfair.storage.inventory import RECORD
from fedfair.storage.outputs import new_folder, require_free
from tests.samples import applicants, federated
from tests.storage.folders import EARLIER, LATER, contents, put, write, written

SAVED = Path(__file__).parents[1] / "saved"
ROWS = applicants(1500)


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "out", "earlier", EARLIER)
    return tmp_path / "out"


@pytest.fixture(scope="module")
def study():
    return federated(ROWS)


def identity(path):
    return path.lstat().st_ino, path.lstat().st_mode


def assert_refused(folder, message, writing=lambda folder: write(folder, "later", LATER)):
    before = contents(folder.parent)
    with pytest.raises(FedfairError, match=message):
        writing(folder)
    assert contents(folder.parent) == before


def without_record(folder):
    """As 0.1.0 wrote it."""
    (folder / RECORD).unlink()
    return folder


def test_exactly_the_earlier_files_go_and_all_else_stays_where_it_is(out, tmp_path):
    names = ["notes.txt", "model/scores.csv", "runs/approved/model.json", ".env"]
    mine = [put(out / name, '{"format": 1, "files": {}}') for name in names]
    (out / "empty").mkdir()
    (out / "runs" / "planned").mkdir()
    (out / "latest").symlink_to("model")
    (out / "broken").symlink_to("nowhere")
    os.link(out / "model" / "weights", out / "kept-weights")
    out.chmod(0o2750)
    (out / "model").chmod(0o700)
    (out / "results.json").chmod(0o600)
    mine += [out / n for n in ("", "model", "empty", "runs/planned", "latest", "broken")]
    before = [identity(path) for path in mine]

    write(out, "later", LATER)
    assert [identity(path) for path in mine] == before
    assert set(contents(out)) == {*LATER, *names, "kept-weights", "results.json", RECORD}
    assert not (out / "sites").exists() and not (out / "runs" / "old").exists()
    assert [(out / n).read_text() for n in ("kept-weights", "latest/weights")] == [
        "earlier",
        "later",
    ]
    assert (out / "results.json").stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [out]


def test_a_log_that_the_shell_holds_open_in_the_folder_loses_no_line(tmp_path):
    with (tmp_path / "train.log").open("w", buffering=1) as log:
        for overwrite in False, True:
            print("before", file=log)
            write(tmp_path, "any", EARLIER, overwrite=overwrite)
        print("the table", file=log)
    assert (tmp_path / "train.log").read_text() == "before\nbefore\nthe table\n"


@pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")
def test_a_git_repository_in_the_folder_keeps_working(out):
    def git(*words):
        clean = {"PATH": os.environ["PATH"], "HOME": str(out.parent)}
        who = "-c", "user.name=a", "-c", "user.email=a@example.org"
        return subprocess.check_output(["git", *who, *words], cwd=out, env=clean, text=True)

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Earlier")
    git("gc", "-q")
    write(out, "later", LATER)
    assert " M results.json" in git("status", "--short")
    git("reset", "-q", "--hard")
    git("clean", "-qfd")
    assert written(out) == "earlier"
    write(out, "again", LATER)


@pytest.mark.parametrize("name", ["results.json", *EARLIER])
def test_a_file_that_the_user_changed_is_named_before_any_work(out, name):
    put(out / name, (out / name).read_text() + " ")
    assert_refused(
        out,
        f"{name} changed after",
        lambda out: require_free(out, overwrite=True, marker="results.json"),
    )
    (out / name).unlink()
    write(out, "later", LATER)
    assert set(contents(out, hidden=False)) == {"results.json", *LATER}


@pytest.mark.parametrize("name", ["model", "model/weights"])
def test_what_the_user_moved_away_and_linked_is_not_followed(out, tmp_path, name):
    (out / name).symlink_to((out / name).rename(tmp_path / "approved"))
    assert_refused(out, "model/weights changed after")


@pytest.mark.parametrize("name", ["report.html", "runs/new", "runs/new/model.json"])
@pytest.mark.parametrize("make", [put, lambda path: path.symlink_to(path.parents[1])])
def test_something_of_the_users_in_the_way_stops_the_write(out, name, make):
    (out / name).parent.mkdir(exist_ok=True)
    make(out / name)
    assert_refused(out, f"{name} was not written by fedfair")


def test_another_programs_results_are_never_replaced(tmp_path):
    put(tmp_path / "out" / "results.json", '{"accuracy": 0.9}')
    assert_refused(tmp_path / "out", r"results\.json was not written by fedfair")


def test_a_folder_that_was_emptied_but_for_hidden_files_is_free(out):
    for name in ["results.json", *EARLIER]:
        (out / name).unlink()
    write(out, "later", kind="audit", overwrite=False)
    assert written(out) == "later"


@pytest.mark.parametrize("age", [lambda folder: folder, without_record], ids=["now", "0.1.0"])
def test_one_kind_of_output_never_replaces_another(tmp_path, study, age):
    audit = fedfair.audit(ROWS, model=study.model)
    outputs = {"study": study, "audit": audit, "model": study.model}
    for kind, output in outputs.items():
        output.save(folder := tmp_path / kind)
        age(folder)
        for other in outputs.keys() - {kind}:
            save = outputs[other].save
            assert_refused(
                folder, f"holds the {kind}", lambda f, save=save: save(f, overwrite=True)
            )
        output.save(folder, overwrite=True)


def test_a_model_that_the_user_saved_or_copied_into_a_study_stays(tmp_path, study):
    study.save(tmp_path, report=False)
    study.model.save(tmp_path / "runs" / "saved")
    shutil.copytree(tmp_path / "model", tmp_path / "runs" / "copied")
    other = federated(ROWS, model="logistic", rounds=2, out=tmp_path, overwrite=True, report=False)
    runs = {path.name for path in (tmp_path / "runs").iterdir()}
    assert runs == {"saved", "copied", "federated-logistic-none"}
    for name, model in ("runs/saved", study), ("runs/copied", study), ("model", other):
        assert fedfair.load(tmp_path / name).score(ROWS).equals(model.model.score(ROWS))

    study.model.save(tmp_path / "model", overwrite=True)
    with pytest.raises(FedfairError, match=r"model/model\.json changed after"):
        other.save(tmp_path, overwrite=True)


def test_a_page_that_fedfair_drew_later_is_its_own(tmp_path, study):
    study.save(tmp_path, report=False)
    fedfair.write_report(tmp_path)
    fedfair.audit(ROWS, model=study.model).save_json(tmp_path / "audit.json")
    study.save(tmp_path, report=False, overwrite=True)
    names = {path.name for path in tmp_path.glob("[!.]*")}
    assert names == {"results.json", "model", "runs", "audit.json"}


def test_an_output_that_is_saved_inside_a_draft_is_part_of_it(tmp_path, study):
    with new_folder(tmp_path, marker="results.json") as draft:
        study.save(draft, report=False)
        study.model.save(draft / "sites" / "north" / "model")
    write(tmp_path, "later")
    assert {path.name for path in tmp_path.iterdir()} == {"results.json", RECORD}


def test_a_study_of_0_1_0_is_recognised_from_what_it_lists(tmp_path):
    out = shutil.copytree(SAVED / "format-1" / "study", tmp_path / "out")
    for name in "approved", "federated-xgboost-reweight":
        shutil.copytree(out / "model", out / "runs" / name)
    fedfair.write_report(out)
    mine = {name: text for name, text in contents(out).items() if "approved" in name}

    manifest = (out / "model" / "model.json").read_text()
    put(out / "model" / "model.json", json.dumps(json.loads(manifest) | {"threshold": 0.5}))
    assert_refused(out, r"model/model\.json changed after")
    put(out / "model" / "model.json", manifest)

    write(out, "later")
    assert contents(out, hidden=False).keys() == {"results.json", *mine}
    assert contents(out).items() >= mine.items()


@pytest.mark.parametrize("name", ["mlp", "nullspace", "thresholds", "vote"])
def test_a_model_of_0_1_0_is_recognised_from_its_manifest(tmp_path, study, name):
    folder = shutil.copytree(SAVED / "format-1" / name, tmp_path / name)
    put(folder / "net.notes")
    study.model.save(folder, overwrite=True)
    kept = set(contents(folder, hidden=False)) - {"card.json", "card.html"}
    assert kept == {"model.json", "xgboost.json", "net.notes"}


def test_a_selection_of_0_1_0_owns_a_model_only_if_it_chose_one(tmp_path, study):
    of_models = fedfair.select(ROWS, model=study, min_ratio=0)
    of_columns = fedfair.select(ROWS, label="fraud", group="sex", score="age", min_ratio=0)
    of_models.save(tmp_path)
    of_columns.save(without_record(tmp_path), overwrite=True)
    assert not (tmp_path / "model").exists()
    study.model.save(tmp_path / "model")
    put(tmp_path / "report.html", '<!doctype html><html lang="en">mine')
    assert_refused(
        without_record(tmp_path),
        r"report\.html was not written",
        lambda folder: of_columns.save(folder, overwrite=True),
    )
    (tmp_path / "report.html").unlink()
    of_columns.save(tmp_path, overwrite=True)
    assert fedfair.load(tmp_path).score(ROWS).equals(study.model.score(ROWS))


def test_the_saved_example_of_a_record_still_opens(tmp_path):
    out = shutil.copytree(SAVED / "record-1", tmp_path / "out")
    write(out, "later")
    assert set(contents(out, hidden=False)) == {"results.json", "notes.txt"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-9], "damaged"),
        (lambda text: text.replace('"model/weights"', '"../weights"'), "damaged"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_record_is_named_and_not_obeyed(out, tmp_path, change, message):
    put(tmp_path / "weights", "earlier")
    put(out / RECORD, change((out / RECORD).read_text()))
    assert_refused(out, message)


def test_a_damaged_output_with_no_record_is_not_guessed_at(out):
    put(without_record(out) / "results.json", '{"format": 1, "runs": [')
    assert_refused(out, "cannot tell its own files")
