"""The one question that trains nets: take some steps on your rows, and return the change."""

from functools import partial

import numpy as np
from pydantic import Field, FiniteFloat

from fedfair.data.hashing import mix
from fedfair.data.sites import Site
from fedfair.errors import refusal
from fedfair.fairness.method import LossTerm, SiteWeight, Weighting
from fedfair.federation.questions import Question, Sums, to_fixed_point
from fedfair.models.nets.net import Net, log_odds_of
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part
from fedfair.threads import kernel

UNIT = 2.0**36
"""Of the fixed-point sums."""
_MIN_BATCH = 32
_MAX_GRADIENT = 5.0


class TakeSteps(Question, family="nets"):
    """SGD from `net` on a sample of the training rows, in which both labels weigh the same.

    The change comes back times the site's share of the sample's weight.
    """

    dataset: Dataset
    net: Net
    weighting: Weighting | None = None
    loss_term: LossTerm | None = None
    site_weight: SiteWeight | None = None
    salt: int = Field(ge=0, lt=2**63)
    chances: tuple[FiniteFloat, FiniteFloat]
    """Of a row to be sampled, by label."""
    label_weights: tuple[FiniteFloat, FiniteFloat]
    """Of a sampled row. They add up to about 1 over all sites."""
    prior: FiniteFloat
    """The log-odds that weighing the labels alike takes out of the scores."""
    steps: int = Field(ge=1, le=1000)
    rate: FiniteFloat
    proximal: FiniteFloat = 0.0
    device: str = Field("cpu", max_length=32)

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train")
        rows = self._sample(part)
        weights = np.array(self.label_weights)[part.labels[rows]]
        if part.weights is not None:
            weights *= self.dataset.weights_in_label(part)[rows]
        if self.weighting:
            weights *= self.weighting.weights(part)[rows]
        share, change = float(weights.sum()), np.zeros(self.net.weights.shape)
        if share:
            with np.errstate(all="ignore"):  # What overflows is reported below, with its cause.
                change += self._descend(part, rows, weights / share)
        factor, sums = 1.0, Sums()
        if self.site_weight:
            factor, sums = self.site_weight.factor(site, self.dataset, self.net)
        return sums | {
            "change": to_fixed_point(change * (share * factor), UNIT, "A site's weight update"),
            "share": to_fixed_point(np.array([share * factor]), UNIT, "The rows' weight"),
        }

    def _sample(self, part: Part) -> np.ndarray:
        """In an order that follows from the rows' content alone."""
        limits = np.array(self.chances) * 2.0**32
        rows, keys = _draw(
            part.hashes, part.labels, part.group_and_label(0), np.uint64(self.salt), limits
        )
        return rows[
            np.argsort(keys) if part.weights is None else np.lexsort((part.weights[rows], keys))
        ]

    def _descend(self, part: Part, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        net, network = self.net, self.net.network
        scaled, change = net.scaling.of_part(part), np.zeros_like(net.weights)
        steps = min(max(len(rows) // _MIN_BATCH, 1), self.steps)
        with network.training(self.salt, self.device) as gradient_of:
            for step in range(steps):
                start, stop = len(rows) * step // steps, len(rows) * (step + 1) // steps
                moved, gradient = net.weights + change, self.proximal * change
                for first in range(start, stop, network.chunk_rows):
                    span = slice(first, min(first + network.chunk_rows, stop))
                    slopes = partial(self._slopes, part, rows[span], steps * weights[span])
                    inputs = net.scaling.inputs(scaled, rows[span], np.float32)
                    gradient += gradient_of(moved, inputs, slopes)
                # A single step is not clipped, so that the sites' steps add up to the pooled one.
                if self.steps > 1:
                    size = float(np.sqrt(np.square(gradient, dtype=np.float64).sum()))
                    gradient /= max(size / _MAX_GRADIENT, 1)
                change -= self.rate * gradient
        # A site too small for all the steps still counts by its rows (Wang et al. 2020, FedNova).
        return change * (self.steps / steps)

    def _slopes(
        self, part: Part, rows: np.ndarray, weights: np.ndarray, outputs: np.ndarray
    ) -> np.ndarray:
        log_odds = self.net.slope * log_odds_of(outputs) + self.net.offset
        if not np.isfinite(log_odds).all():
            raise refusal("The net's loss turned NaN or infinite, so the run was stopped.")
        slopes = 0.5 + 0.5 * np.tanh((log_odds - self.prior) / 2) - part.labels[rows]
        if self.loss_term:
            slopes += self.loss_term.slopes(log_odds, part, rows)
        slopes = (self.net.slope * weights * slopes).astype(np.float32)[:, None]
        return slopes if outputs.shape[1] == 1 else np.hstack([-slopes, slopes])


@kernel
def _draw(
    hashes: np.ndarray, labels: np.ndarray, ties: np.ndarray, salt: np.uint64, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sampled rows, and keys to order them by. Rows with equal keys are interchangeable."""
    rows, keys = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.uint64)
    drawn, salt = 0, mix(salt + np.uint64(1))
    for row in range(len(hashes)):
        key = mix(hashes[row] ^ salt)
        if key & np.uint64(0xFFFFFFFF) < limits[labels[row]]:
            rows[drawn], keys[drawn] = row, key + np.uint64(ties[row])
            drawn += 1
    return rows[:drawn], keys[:drawn]
