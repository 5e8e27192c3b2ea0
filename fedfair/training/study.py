"""The runs of one simulation or deployment, and the model that they recommend."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from fedfair import __version__
from fedfair.catalog import METHODS
from fedfair.errors import FedfairError
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.report.results import FORMAT, RESULTS, versions
from fedfair.report.runs import Pick, run_name
from fedfair.schema.schema import Schema
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder

ARMS = ("federated", "centralized", "local", "xgboost")
_NO_FIGURES = dict.fromkeys(["rows", "auc", "tpr_at_fpr", "fpr_ratio"])


@dataclass
class Run:
    """One model of one arm. Where there was too little data, `skipped` says so."""

    arm: str
    model: str
    fairness: str
    resample: str
    seed: int
    site: str | None = None
    target_ratio: float | None = None
    """Its own, in a sweep."""
    rounds: int = 0
    seconds: float = 0.0
    path: str | None = None
    skipped: str | None = None
    test: dict[str, Any] = field(
        default_factory=lambda: _NO_FIGURES | {"frozen": dict.fromkeys(["tpr", "fpr", "fpr_ratio"])}
    )
    validation: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list, repr=False)
    fitted: Model | None = field(default=None, repr=False)

    def ratio(self, constraint: str) -> float | None:
        """The ratio that the saved threshold gives on the validation rows."""
        return self.validation["frozen"][f"{constraint}_ratio"]


@dataclass(repr=False)
class Study:
    options: Options
    schema: Schema
    data: dict[str, Any]
    """The sites, the columns and the rows that were used."""
    notes: list[str]
    runs: list[Run]
    explanations: dict[str, Any] = field(default_factory=dict)
    """What the report shows beyond the runs."""
    simulation: dict[str, Any] = field(default_factory=dict)
    """The files, partition and arms that it takes to repeat a simulation."""

    @property
    def recommended(self) -> Run | None:
        """The highest validation TPR among the runs that are fair there, or else the fairest."""
        runs = [run for run in self.runs if run.fitted and run.seed == self.options.seed]
        arms = [arm for arm in ARMS if arm != "local" and any(run.arm == arm for run in runs)]
        runs = [run for run in runs if run.arm in arms[:1]]
        runs = [r for r in runs if METHODS[r.fairness].needs_group != "at decision time"] or runs

        def merit(run: Run) -> tuple[float, float, float]:
            ratio = run.ratio(self.options.constraint)
            if ratio is None:  # Too few rows to tell, so the mitigated model is the safer guess.
                ratio = 0.01 * (run.fairness != "none")
            fairness = min(ratio, self.options.fair_ratio)
            return fairness, run.validation["tpr_at_fpr"] or 0, run.validation["auc"] or 0

        return max(runs, key=merit, default=None)

    @property
    def model(self) -> Model:
        run = self.recommended
        if not (run and run.fitted):
            raise FedfairError("Only sites' own models were trained. Add the arm `federated`.")
        return run.fitted

    def models(self, pick: Pick) -> dict[str, Model]:
        """The models of some runs, by name."""
        fitted = {run.path: run.fitted for run in self.runs if run.fitted}
        return {run_name(run): fitted[run["path"]] for run in pick(self.results())}

    def table(self) -> pd.DataFrame:
        """One row for each run, with its figures on the test rows."""
        setting: tuple[str, ...] = ("arm", "model", "fairness", "resample", "seed", "site")
        if any(run.target_ratio for run in self.runs):
            setting += ("target_ratio",)
        figures = ("tpr_at_fpr", "fpr_ratio", "auc", "parity_ratio", "worst_group_accuracy")
        rows = [
            {name: getattr(run, name) for name in setting}
            | {name: run.test.get(name) for name in figures}
            | {f"frozen_{name}": run.test["frozen"][name] for name in ("tpr", "fpr", "fpr_ratio")}
            | {"rounds": run.rounds, "seconds": run.seconds}
            for run in self.runs
        ]
        table = pd.DataFrame(rows)
        return table.astype(dict.fromkeys(table.columns[len(setting) : -2], float))

    def results(self) -> dict[str, Any]:
        """The content of results.json."""
        best, stored = self.recommended, [f.name for f in fields(Run) if f.name != "fitted"]
        ratio = best.ratio(self.options.constraint) if best else None
        return {
            "format": FORMAT,
            "fedfair": __version__,
            "versions": versions(),
            "simulation": self.simulation,
            "options": self.options.model_dump(mode="json"),
            "data": self.data,
            "notes": self.notes,
            "recommended": best
            and {
                "path": best.path,
                "validation_ratio": ratio,
                "fair": None if ratio is None else ratio >= self.options.fair_ratio,
            },
            "runs": [{name: getattr(run, name) for name in stored} for run in self.runs],
            "explanations": self.explanations,
        }

    def save(self, folder: str | Path, *, overwrite: bool = False, report: bool = True) -> None:
        """Write results.json, report.html, every run's model, and the recommended one as model/."""
        from fedfair.report.page import write_page

        with new_folder(folder, marker=RESULTS, overwrite=overwrite) as draft:
            for run in self.runs:
                if run.fitted and run.path:
                    run.fitted.write_into(draft / run.path)
            if self.recommended:
                self.model.write_into(draft / "model")
            (draft / RESULTS).write_text(json_text(self.results()), encoding="utf-8")
            if report:
                write_page(self.results(), draft)

    def __repr__(self) -> str:
        return self.table().to_string(float_format="{:.3f}".format)
