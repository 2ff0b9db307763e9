"""Cross-validation folds."""

import numpy as np


def deal_folds(count: int, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Give each block of `folds` neighbours all the folds in random order, so any run of them stays balanced."""
    blocks = np.tile(np.arange(folds, dtype=np.int32), (-(-count // folds), 1))
    return rng.permuted(blocks, axis=1).ravel()[:count]
