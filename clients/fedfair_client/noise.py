"""Discrete Gaussian noise, from OpenDP's exact sampler and the system's randomness."""

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import Measurement, enable_features

from fedfair.federation.questions import Sums
from fedfair.privacy.accounting import deviation
from fedfair.privacy.bounds import UNIT


def mechanism(rho: float, share: float) -> Measurement:
    """It adds this share of the variance that makes an answer cost `rho`."""
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), l2_distance(T="i64")
    return make_gaussian(*space, scale=UNIT * deviation(rho, share))


def with_noise(sums: Sums, rho: float, share: float) -> Sums:
    add = mechanism(rho, share)
    return {
        name: np.array(add(one.ravel().tolist()), np.int64).reshape(one.shape)
        for name, one in sums.items()
    }
