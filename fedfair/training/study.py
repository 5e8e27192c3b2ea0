"""The runs of one simulation or deployment, and the model that they recommend."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fedfair import progress
from fedfair.errors import FedfairError
from fedfair.evaluation.card import Origin, with_card
from fedfair.metrics.constraint import Constraint, constraints_of, fair_ratio, judgements
from fedfair.metrics.verdict import overall_verdict
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.options.simulation import ARMS
from fedfair.report.page import write_page
from fedfair.report.results import RESULTS
from fedfair.report.results.analysis import Explained
from fedfair.report.results.released import Released
from fedfair.report.results.site import SiteFigures
from fedfair.report.results.study import (
    Pick,
    Price,
    Recommendation,
    Run,
    Simulation,
    StudiedRows,
    StudyResults,
)
from fedfair.schema.schema import Schema
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder
from fedfair.training.runs import TrainedRun


@dataclass(repr=False)
class Study:
    options: Options
    schema: Schema
    data: StudiedRows
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    runs: list[TrainedRun] = field(default_factory=list)
    explanations: Explained = field(default_factory=lambda: Explained())
    """What the report shows beyond the runs."""
    sites: list[SiteFigures] = field(default_factory=list)
    released: dict[str, Released] = field(default_factory=dict)
    price: Price | None = None
    privacy_price: Price | None = None
    simulation: Simulation = field(default_factory=lambda: Simulation())

    def note(self, text: str) -> None:
        """Say something now, and keep it for the results."""
        if text not in self.notes:
            self.notes.append(text)
            progress.note(text)

    def add(self, runs: list[TrainedRun]) -> None:
        """Give each model its folder. A site's name may be anything, so its number is used."""
        sites = {name: number for number, name in enumerate(self.data["sites"], start=1)}
        for run in runs:
            if run.fitted:
                site = f"-site-{sites[run.site]}" if run.site else ""
                seed = f"-seed-{run.seed}" if run.seed != self.options.seed else ""
                target = f"-target-{run.target_ratio}" if run.target_ratio else ""
                run.path = f"runs/{run.arm}-{run.fitted.recipe.name}{target}{site}{seed}"
        self.runs += runs

    def give_cards(self, roster: str | None = None) -> None:
        """Once no question is left to ask. `roster` is the hub's, where one ran the study."""
        # A site's own model comes last, as its card names the shared one's.
        for run in sorted(self.runs, key=lambda run: run.arm == "adapted"):
            if run.fitted and run.card_counts:
                origin = Origin(
                    run.arm,
                    self.options,
                    [run.site] if run.site else self.data["sites"],
                    roster,
                    self.data["left_out"],
                    self.model if run.arm == "adapted" else None,
                    [*self.warnings, *run.notes],
                )
                figures = run.validation["frozen"], run.test
                run.fitted = with_card(run.fitted, origin, run.card_counts, *figures)

    @property
    def site_models(self) -> dict[str, Model]:
        """Each site's own model, by the site's name."""
        return {
            run.site: run.fitted
            for run in self.runs
            if run.arm == "adapted" and run.site and run.fitted
        }

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return constraints_of(self.options, self.schema.steered)

    @property
    def recommended(self) -> TrainedRun | None:
        found = (self.best_of(arm) for arm in ARMS)
        return next(filter(None, found), None)

    def best_of(self, arm: str) -> TrainedRun | None:
        """The highest validation TPR among its runs that are fair there, or else the fairest."""
        runs = [run for run in self.runs if run.fitted and run.seed == self.options.seed]
        runs = [run for run in runs if run.arm == arm and not run.site]
        runs = [r for r in runs if r.needs_group != "at decision time"] or runs

        # The dial has seen several times the validation rows, of its own run and the plain one.
        plain = {
            run.resample: run.steered_ratio("before") for run in runs if run.details.get("steering")
        }
        bar = fair_ratio(self.options)

        def merit(run: Run) -> tuple[float, float, float]:
            ratio = run.steered_ratio("after") or run.ratio(self.constraints)
            before = plain.get(run.resample)
            if before and (run.model, run.fairness) == ("xgboost", "none"):
                # Short of the target, it gives way.
                ratio = before * bar / self.options.target_ratio
            if ratio is None:  # Too few rows to tell, so the mitigated model is the safer guess.
                ratio = 0.01 * (run.fairness != "none")
            return min(ratio, bar), run.validation["tpr_at_fpr"] or 0, run.validation["auc"] or 0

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
        return {run.name: fitted[run.path] for run in pick(self.document())}

    def table(self) -> pd.DataFrame:
        """One row for each run, on all sites' test rows. An adapted one is on its own site's."""
        setting: tuple[str, ...] = ("arm", "model", "fairness", "resample", "seed", "site")
        if any(run.target_ratio for run in self.runs):
            setting += ("target_ratio",)
        figures = ("tpr_at_fpr", "fpr_ratio", "auc", "parity_ratio", "worst_group_accuracy")
        rows = [
            {name: getattr(run, name) for name in setting}
            | {name: run.test.get(name) for name in figures}
            | {
                f"frozen_{name}": run.test["frozen"].get(name)
                for name in ("tpr", "fpr", "fpr_ratio")
            }
            | {"rounds": run.rounds, "seconds": run.seconds}
            for run in self.runs
        ]
        table = pd.DataFrame(rows)
        return table.astype(dict.fromkeys(table.columns[len(setting) : -2], float))

    def document(self) -> StudyResults:
        recommended: Recommendation | None = None
        if best := self.recommended:
            groupings = judgements(self.options, best.test["frozen"])
            verdict = overall_verdict(
                groupings[spec] for spec in self.schema.steered if spec in groupings
            )
            recommended = {
                "path": best.path,
                "validation_ratio": best.ratio(self.constraints),
                "fair": verdict == "fair",
                "verdict": verdict,
                "groupings": groupings,
            }
        return StudyResults(
            simulation=self.simulation,
            options=self.options,
            data=self.data,
            notes=self.notes,
            warnings=self.warnings,
            recommended=recommended,
            runs=list(self.runs),
            explanations=self.explanations,
            sites=self.sites,
            released=self.released,
            price=self.price,
            privacy_price=self.privacy_price,
        )

    def results(self) -> dict[str, Any]:
        """The content of results.json."""
        return self.document().as_json()

    def save(self, folder: str | Path, *, overwrite: bool = False, report: bool = True) -> None:
        """Write results.json, report.html, every run's model, and the recommended one as model/."""
        with new_folder(folder, marker=RESULTS, overwrite=overwrite) as draft:
            for run in self.runs:
                if run.fitted and run.path:
                    run.fitted.write_into(draft / run.path)
            if self.recommended:
                self.model.write_into(draft / "model")
            (draft / RESULTS).write_text(json_text(self.results()), encoding="utf-8")
            if report:
                write_page(self.document(), draft)

    def __repr__(self) -> str:
        return self.table().to_string(float_format="{:.3f}".format)
