"""The sinusoids of equations 1 and 2 as short Chebyshev series.

Their arguments never pass one radian, so seven terms give every dimension to float32 rounding.
"""

import numpy as np
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

DEGREE = 6


def sinusoid_coefficients(width: int) -> Tensor:
    """[1 + DEGREE, width]: the embedding of x is row 0 plus `chebyshev_terms(x)` times the rest."""
    nodes = chebyshev.chebpts1(DEGREE + 1)
    dimension = np.arange(width)
    angle = np.outer((nodes + 1) / 2, dimension / width)
    sinusoids = np.where(dimension % 2 == 0, np.sin(angle), np.cos(angle))
    return torch.tensor(chebyshev.chebfit(nodes, sinusoids, DEGREE), dtype=torch.float)


def chebyshev_terms(x: Tensor) -> list[Tensor]:
    """Terms 1 to DEGREE, for x in [0, 1]."""
    terms = [torch.ones_like(x), 2 * x - 1]
    while len(terms) <= DEGREE:
        terms.append(torch.addcmul(-terms[-2], terms[1], terms[-1], value=2))
    return terms[1:]
