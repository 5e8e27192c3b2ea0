"""Results edited into cases that are slow to train, and their pages as plain text."""

import copy
import html
import json
import re

import fedfair


def drawn(results, folder):
    folder.mkdir(exist_ok=True)
    (folder / "results.json").write_text(json.dumps(results))
    return fedfair.write_report(folder).read_text("utf-8")


def plain(page):
    page = page.replace("<wbr>", "")
    return " ".join(
        html.unescape(re.sub("<style>.*</style>|<[^>]*>", " ", page, flags=re.S)).split()
    )


def best_run(results):
    return next(run for run in results["runs"] if run["path"] == results["recommended"]["path"])


def with_private_arm(results, epsilon=2.0):
    results = copy.deepcopy(results)
    private = {"arm": "private", "path": "runs/private", "epsilon": epsilon, "delta": 1e-6}
    results["runs"].append(
        copy.deepcopy(best_run(results)) | private | {"history": [], "details": {}}
    )
    results["privacy_price"] = {
        "cost": 0.04,
        "cost_interval": [-0.01, 0.09],
        "path": "runs/private",
    }
    return results


def as_deployed(results):
    """Only the private run is left, and it is the recommended one."""
    results, run = copy.deepcopy(results), copy.deepcopy(results["runs"][-1])
    results["recommended"]["path"] = run["path"]
    gone = {"price": None, "privacy_price": None, "sites": [], "simulation": {}, "explanations": {}}
    return results | gone | {"runs": [run]}
