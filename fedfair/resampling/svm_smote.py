"""SVM-SMOTE (Nguyen, Cooper and Kamei 2011): SMOTE from the support vectors, near the border.

Each SVM is fitted on one of SMOTE's blocks and at most as many rows of the other label.
"""

import numpy as np
from imblearn.over_sampling import SVMSMOTE

from fedfair.resampling.smote import NEIGHBOURS, Smote

_MIN_OTHERS = 30


class SvmSmote(Smote):
    def interpolate(
        self, points: np.ndarray, is_short: np.ndarray, count: int, seed: int
    ) -> np.ndarray:
        # Among many more rows of the other label, nearly every support vector would count as noise.
        short = int(is_short.sum())
        fitted = slice(short + max(short, _MIN_OTHERS))
        sampler = SVMSMOTE(
            sampling_strategy={True: short + count}, k_neighbors=NEIGHBOURS, random_state=seed
        )
        try:
            made = sampler.fit_resample(points[fitted], is_short[fitted])[0][len(points[fitted]) :]
        except ValueError:  # No support vector has a neighbour of its own label.
            made = points[:0]
        if len(made) >= count:
            return made[:count]
        # The sampler also falls short when all support vectors are of one kind, safe or not.
        return np.concatenate(
            [made, super().interpolate(points, is_short, count - len(made), seed)]
        )
