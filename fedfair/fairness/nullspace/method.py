"""`--fairness nullspace`: project a model's inputs before training, or its hidden layer after."""

import numpy as np

from fedfair.catalog import FAMILIES
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError
from fedfair.evaluation.snapshot import take_snapshots
from fedfair.fairness.method import Job, Method
from fedfair.fairness.nullspace.erasers import fit_eraser
from fedfair.fairness.nullspace.moments import Moments, ProbedRows, Representation, moments
from fedfair.fairness.nullspace.probes import before_and_after
from fedfair.federation.questions import Exchange, ask, together
from fedfair.models.model import Model
from fedfair.models.nets.net import Net
from fedfair.models.projection import Eraser, Projection, Quantiles, as_quantiles
from fedfair.schema.dataset import Dataset, FeatureKeys
from fedfair.schema.edges import agree_edges
from fedfair.schema.part import Part
from fedfair.schema.preparation import CountLabelsByBin
from fedfair.schema.rows import PartName

MAX_WIDTH = 2048


class InputQuantiles(Representation):
    dataset: Dataset
    quantiles: tuple[Quantiles, ...]

    def sample(self, site: Site, part: PartName) -> ProbedRows:
        rows = self.dataset.part(site, part)
        return ProbedRows(
            lambda at: as_quantiles(self.quantiles, rows.matrix[at]),
            _numbered(rows, self.dataset),
            rows.hashes,
        )


class HiddenLayer(Representation):
    dataset: Dataset
    net: Net

    def sample(self, site: Site, part: PartName) -> ProbedRows:
        rows = self.dataset.part(site, part)
        # Rounding takes away the last bits, which depend on a row's place in its batch.
        return ProbedRows(
            lambda at: self.net.hidden(rows, at).astype("f4"),
            _numbered(rows, self.dataset),
            rows.hashes,
        )


class Nullspace(Method):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        # The sum over a smaller group would come close to giving its rows away.
        least = MIN_ROWS_TO_NAME * job.rows_per_customer
        large = [
            (job.group_counts[one.grouping][0].sum(axis=1) >= least) & one.is_group
            for one in job.constraints
        ]
        self._groups = tuple(np.flatnonzero(np.concatenate(large)).tolist())
        is_net = FAMILIES[job.recipe.model].kind == "nets"
        self._layer = (job.options.layer or "hidden") if is_net else "inputs"

    def prepare(self) -> Exchange[None]:
        if len(self._groups) < 2:
            self.job.notes.append(
                f"Nothing was projected: no two groups have {MIN_ROWS_TO_NAME} training rows."
            )
        elif self._layer == "inputs":
            yield from self._project_inputs()

    def finish(self, model: Model) -> Exchange[Model]:
        net = model.scorer
        if len(self._groups) < 2 or self._layer == "inputs" or not isinstance(net, Net):
            return model
        layer = HiddenLayer(dataset=model.dataset, net=net)
        total = yield from moments(layer, self._groups, _checked(len(net.head)))
        eraser = fit_eraser(self.job.options.eraser, total)
        net = net.with_hidden_map(*eraser.affine)
        (snapshot,), _ = yield from together(
            take_snapshots(model.dataset, net, "validation"),
            self._report(layer, total, eraser),
        )
        return model.but(scorer=net.rescaled(*snapshot.calibration))

    def _project_inputs(self) -> Exchange[None]:
        job, dataset, encoding = self.job, self.job.dataset, self.job.dataset.encoding
        width = _checked(len(encoding.inputs))
        by_bin = (yield from ask(CountLabelsByBin(dataset=dataset)))["counts"].sum(axis=1)
        quantiles = tuple(map(Quantiles.of, encoding.edges, by_bin))
        inputs = InputQuantiles(dataset=dataset, quantiles=quantiles)
        total = yield from moments(inputs, self._groups, width, bound=1)
        eraser = fit_eraser(job.options.eraser, total)
        yield from self._report(inputs, total, eraser)

        encoding = encoding.but(transform=Projection(quantiles=quantiles, eraser=eraser))
        edges = yield from agree_edges(FeatureKeys(dataset=dataset.but(encoding=encoding)), width)
        job.dataset = dataset.but(encoding=encoding.but(edges=edges))
        # Any scaling of a net's inputs that is not affine would bring the group back.
        job.options = job.options.but(scaling="standard")

    def _report(self, source: Representation, total: Moments, eraser: Eraser) -> Exchange[None]:
        job, name, width = self.job, self.job.options.eraser, len(eraser.mean)
        job.details["probes"] = probes = yield from before_and_after(
            source, self._groups, total, eraser, int(job.counts[1].sum())
        )
        job.details["projection"] = {
            "eraser": name,
            "layer": self._layer,
            "dimensions": width,
            "removed": len(eraser.reads),
        }
        where = "inputs" if self._layer == "inputs" else "last hidden layer"
        note = f"{name.upper()} removed {len(eraser.reads)} of {width} dimensions of the {where}."
        before, after = probes["before"], probes["after"]
        if before["linear"] is not None:
            note += (
                f" AUC for the group on validation rows: linear probe {before['linear']:.2f} "
                f"before and {after['linear']:.2f} after, nonlinear probe "
                f"{before['nonlinear']:.2f} and {after['nonlinear']:.2f}."
            )
        job.notes.append(note)


def _checked(width: int) -> int:
    if width > MAX_WIDTH:
        raise FedfairError(
            f"--fairness nullspace takes up to {MAX_WIDTH:,} dimensions, not {width:,}. "
            "Leave some columns out with --drop, or project the hidden layer of --model mlp."
        )
    return width


def _numbered(rows: Part, dataset: Dataset) -> np.ndarray:
    """Each row's group in each steered grouping, numbered on from one grouping to the next."""
    sizes = dataset.schema.sizes[: len(dataset.schema.steered)]
    return np.column_stack(rows.groups[: len(sizes)]) + np.cumsum([0, *sizes[:-1]])
