"""Resamplers that keep every row, and add rows of the label that has too few."""

from abc import abstractmethod

import numpy as np
from threadpoolctl import threadpool_limits

from fedfair.data.hashing import salted
from fedfair.resampling.balance import Balancer, Stratum
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part


class Adder(Balancer):
    @abstractmethod
    def new_rows(
        self, matrix: np.ndarray, is_text: np.ndarray, stratum: Stratum, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` rows of features, and for each the position of the row whose groups it takes."""

    def balanced(self, part: Part, strata: list[Stratum], dataset: Dataset) -> Part:
        is_text = np.array([one.column.kind == "text" for one in dataset.encoding.inputs])
        matrices, origins, hashes = [part.matrix], [np.arange(len(part))], [part.hashes]
        for stratum in strata:
            count = round(stratum.ratio * len(stratum.ample)) - len(stratum.short)
            if count <= 0:
                continue
            with threadpool_limits(1):  # Sums in another order could pick other neighbours.
                matrix, origin = self.new_rows(part.matrix, is_text, stratum, count)
            matrices.append(matrix)
            origins.append(origin)
            # A hash of its own, so that row sampling does not take or leave all copies together.
            hashes.append(salted(np.arange(count, dtype=np.uint64), np.uint64(stratum.seed)))
        at = np.concatenate(origins)
        groups = [groups[at] for groups in part.groups]
        return Part.of(
            np.concatenate(matrices),
            part.edges,
            part.labels[at],
            groups,
            np.concatenate(hashes),
            part.weights_at(at),
        )
