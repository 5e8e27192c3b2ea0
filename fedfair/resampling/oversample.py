"""Random oversampling: repeat rows of the label that has too few."""

import numpy as np
from imblearn.over_sampling import RandomOverSampler

from fedfair.resampling.adding import Adder
from fedfair.resampling.balance import Stratum


class Oversample(Adder):
    def new_rows(
        self, matrix: np.ndarray, is_text: np.ndarray, stratum: Stratum, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = np.append(stratum.short, stratum.ample[0])  # The sampler wants to see both labels.
        wanted = {True: len(stratum.short) + count}
        sampler = RandomOverSampler(sampling_strategy=wanted, random_state=stratum.seed)
        drawn, _ = sampler.fit_resample(rows[:, None], rows != rows[-1])
        copies = drawn[len(rows) :, 0]
        return matrix[copies], copies
