"""Name and pick runs, in the content of a study's results.json."""

from collections.abc import Callable
from typing import Any, TypeAlias

Pick: TypeAlias = Callable[[dict[str, Any]], list[dict[str, Any]]]


def run_name(run: dict[str, Any]) -> str:
    """The recipe in words, such as "xgboost with reweight and smote"."""
    methods = [method for method in (run["fairness"], run["resample"]) if method != "none"]
    name = (
        f"{run['model']} with {' and '.join(methods)}" if methods else f"{run['model']} unmitigated"
    )
    return f"{name} (target {run['target_ratio']:g})" if run.get("target_ratio") else name


def recommended_run(results: dict[str, Any]) -> dict[str, Any] | None:
    path = (results["recommended"] or {}).get("path")
    return next((run for run in results["runs"] if path and run["path"] == path), None)


def main_runs(results: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that the recommended run was chosen from."""
    if not (best := recommended_run(results)):
        return []
    trained = [run for run in results["runs"] if run["path"]]
    return [run for run in trained if (run["arm"], run["seed"]) == (best["arm"], best["seed"])]


def compared_runs(results: dict[str, Any]) -> list[dict[str, Any]]:
    """The most accurate unmitigated run on validation rows, and then the fair one.

    That is the recommended run, or the fairest where the recommended one is the most accurate.
    """
    if not (best := recommended_run(results)):
        return []
    runs = main_runs(results)
    plain = [run for run in runs if run["fairness"] == "none"] or runs
    accurate = max(plain, key=lambda run: run["validation"]["tpr_at_fpr"] or 0)
    fair = fairest_run(runs, results) if accurate is best else best
    return [accurate, fair] if fair and fair is not accurate else [accurate]


def fairest_run(runs: list[dict[str, Any]], results: dict[str, Any]) -> dict[str, Any] | None:
    """Among those with a fairness method, on the validation rows."""
    key = f"{results['options']['constraint']}_ratio"
    mitigated = [run for run in runs if run["fairness"] != "none"]
    return max(mitigated, key=lambda run: run["validation"]["frozen"][key] or 0, default=None)
