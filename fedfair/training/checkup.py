"""What will be read as what, and what the user should know, before any training."""

from dataclasses import dataclass

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.metrics.leaks import leak_auc
from fedfair.progress import printable
from fedfair.report.document import count_cell
from fedfair.report.results.study import FEW_POSITIVES, Size, StudiedRows
from fedfair.report.terminal import format_table
from fedfair.schema.agreement import Agreement
from fedfair.schema.preparation import Prepared
from fedfair.schema.rows import PARTS

_MANY_VALUES = 100


@dataclass(frozen=True)
class Checkup:
    data: StudiedRows
    notes: list[str]
    warnings: list[str]
    """Those of the notes that put the figures in doubt."""

    @classmethod
    def of(cls, agreement: Agreement, prepared: Prepared, doubts: list[str]) -> "Checkup":
        schema, counts = agreement.schema, prepared.counts[0]
        left_out = agreement.left_out | prepared.left_out
        by_part = dict(zip(PARTS, counts.sum(axis=1).tolist(), strict=True))
        names = schema.groupings[0].names if schema.groupings else ["all"]
        by_group = dict(zip(names, counts.sum(axis=0).tolist(), strict=True))
        inputs = [one.column for one in prepared.dataset.encoding.inputs]
        # Where one deployed site lacks a column, its gaps would count that site's rows.
        sites, known = agreement.descriptions, zip(inputs, prepared.by_label, strict=True)
        by_bin = {column.name: bins for column, bins in known}
        missing = {
            c.name: float(by_bin[c.name][:, 0].sum() / by_bin[c.name].sum())
            for c in inputs
            if not (c.optional and sites.deployed)
        }
        leaks = {name: auc for name, bins in by_bin.items() if (auc := leak_auc(bins))}
        data = roles_in(agreement)
        data["inputs"] = {column.name: column.kind for column in inputs}
        data["left_out"], data["leaks"] = left_out, leaks
        data["missing"] = {name: share for name, share in missing.items() if share}
        data["parts"] = {part: _sizes(rows) for part, rows in by_part.items()}
        data["group_sizes"] = {
            name: _sizes(rows, MIN_ROWS_TO_NAME * prepared.rows_per_customer)
            for name, rows in by_group.items()
            if sum(rows)
        }
        notes = list(agreement.notes)
        if left_out:
            notes.append(not_inputs(left_out))
        many = [
            one.column.name
            for one in prepared.dataset.encoding.inputs
            if len(one.categories) > _MANY_VALUES
        ]
        if many and not schema.split.by_customer:
            notes.append(
                f"No column was found to say whose row it is. If {' or '.join(many[:3])} does, the "
                "figures are too good: name it with --customer."
            )
        files = not any(site.partition for site in sites.sites.values())
        if schema.split.time and files and prepared.sites_by_part[-1] < 2 <= len(sites.sites):
            doubts = [
                *doubts,
                "Only one site has rows in the test period. Check that all count "
                f"{schema.split.time} alike.",
            ]
        warnings = doubts + [
            f"Suspected leak: {name} alone nearly gives the label away (AUC {auc:.3f}). If it is "
            "not known at decision time, leave it out with --drop."
            for name, auc in leaks.items()
        ]
        if (amount := prepared.dataset.schema.amount) and not amount.measured:
            warnings.append(
                f"No positive has an amount above 0 in {amount.columns[-1].name}. Check --amount."
            )
        if (positives := by_part["test"][1]) < FEW_POSITIVES:
            warnings.append(
                f"Only {positives} of the {counts[..., 1].sum():,} positives are test rows, too "
                "few to rank models by. Read the intervals, not the figures."
            )
        return cls(data, notes + warnings, warnings)

    def __str__(self) -> str:
        data = self.data
        roles = [
            ("sites", ", ".join(data["sites"])),
            ("label", data["label"]),
            ("groups", ", ".join(data["groups"]) or "none: name one with --group"),
            ("time", data["time"] or "none"),
        ]
        columns = [
            (
                name,
                f"input ({kind})",
                f"{data['missing'][name]:.1%}" if name in data["missing"] else "",
            )
            for name, kind in data["inputs"].items()
        ]
        columns += [(name, f"left out: {why}", "") for name, why in data["left_out"].items()]
        tables = [format_table(("role", "read as"), roles)]
        tables.append(format_table(("column", "use", "missing"), columns))
        for title, sizes in ("part", data["parts"]), ("group", data["group_sizes"]):
            rows = [
                (name, f"{n['rows']:,}", count_cell(n["positives"])) for name, n in sizes.items()
            ]
            tables += [format_table((title, "rows", "positives"), rows)] if rows else []
        return "\n\n".join([*tables, printable("\n".join(self.notes))])


def roles_in(agreement: Agreement) -> StudiedRows:
    """What is known before any row is counted."""
    schema = agreement.schema
    return {
        "sites": list(agreement.descriptions.sites),
        "label": schema.label,
        "groups": schema.specs,
        "by_customer": schema.split.by_customer,
        "time": schema.split.time,
        "inputs": {column.name: column.kind for column in schema.inputs},
        "left_out": dict(agreement.left_out),
        "missing": {},
        "leaks": {},
        "parts": {},
        "group_sizes": {},
    }


def not_inputs(left_out: dict[str, str]) -> str:
    reasons = ", ".join(f"{name} ({why})" for name, why in left_out.items())
    return f"Not inputs: {reasons or 'none'}."


def _sizes(by_label: list[int], floor: float = 0) -> Size:
    return {"rows": sum(by_label), "positives": by_label[1] if sum(by_label) >= floor else None}
