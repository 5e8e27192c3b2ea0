"""Random undersampling: drop rows of the label that has too many."""

import numpy as np
from imblearn.under_sampling import RandomUnderSampler

from fedfair.resampling.balance import Balancer, Stratum
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part


class Undersample(Balancer):
    def balanced(self, part: Part, strata: list[Stratum], dataset: Dataset) -> Part:
        keep = np.ones(len(part), bool)
        for stratum in strata:
            rows = np.concatenate([stratum.short, stratum.ample])
            wanted = {int(part.labels[rows[-1]]): round(len(stratum.short) / stratum.ratio)}
            sampler = RandomUnderSampler(sampling_strategy=wanted, random_state=stratum.seed)
            kept, _ = sampler.fit_resample(rows[:, None], part.labels[rows])
            keep[rows] = False
            keep[kept.ravel()] = True
        groups = [groups[keep] for groups in part.groups]
        return Part.of(
            part.matrix[keep],
            part.edges,
            part.labels[keep],
            groups,
            part.hashes[keep],
            part.weights_at(keep),
        )
