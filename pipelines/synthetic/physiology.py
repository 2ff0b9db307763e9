"""What a variable reads in a given stay at a given hour."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Behaviour(NamedTuple):
    typical: float
    spread: float  # standard deviation of the logarithm
    decimals: int
    in_sepsis: float = 0.0  # shift at the onset
    before_death: float = 0.0  # shift at death


# The planted pair: a high heart rate and a low systolic pressure build together over the last day before death.
BEHAVIOUR = {
    "heart_rate": Behaviour(77, 0.11, 0, 24, 42),
    "systolic_bp": Behaviour(118, 0.10, 0, -7, -44),
    "diastolic_bp": Behaviour(68, 0.11, 0, -5, -3),
    "respiratory_rate": Behaviour(16, 0.13, 0, 7.5),
    "temperature": Behaviour(36.9, 0.009, 1, 1.5),
    "spo2": Behaviour(97.5, 0.016, 0, -2),
    "glucose": Behaviour(122, 0.25, 0, 25),
    "wbc": Behaviour(8, 0.22, 1, 7),
    "bands": Behaviour(1.2, 0.9, 0, 9),
    "paco2": Behaviour(41, 0.10, 0, -5),
    "pao2": Behaviour(105, 0.28, 0, -12),
    "ph": Behaviour(7.4, 0.006, 2, -0.04),
    "lactate": Behaviour(1.4, 0.4, 1, 1.6),
    "creatinine": Behaviour(1.0, 0.45, 1, 0.4),
    "bun": Behaviour(21, 0.5, 0, 8),
    "platelets": Behaviour(220, 0.35, 0, -30),
    "bilirubin": Behaviour(0.7, 0.65, 1, 0.4),
    "sodium": Behaviour(139, 0.028, 0),
    "potassium": Behaviour(4.1, 0.11, 1),
    "chloride": Behaviour(104, 0.045, 0),
    "bicarbonate": Behaviour(25, 0.14, 0, -3),
    "hemoglobin": Behaviour(10.8, 0.15, 1),
    "inr": Behaviour(1.25, 0.18, 1, 0.2),
    "magnesium": Behaviour(2.0, 0.13, 1),
    "albumin": Behaviour(3.2, 0.17, 1, -0.3),
}

_MEMORY = 0.75 ** np.arange(16)
_MEMORY /= np.linalg.norm(_MEMORY)


def measure(moments: pl.DataFrame, rng: np.random.Generator, *variables: str) -> dict[str, Values]:
    """The variables' values at each moment: a stay's row plus an `hour`, in order of time."""
    patient = moments["patient"].to_numpy()
    flare, decline, lone = _episode_strengths(moments)
    alone = {
        "heart_rate": lone * moments["lone_fast_heart"].to_numpy(),
        "systolic_bp": lone * moments["lone_low_pressure"].to_numpy(),
    }
    values = {}
    for variable in variables:
        behaviour = BEHAVIOUR[variable]
        offset = rng.standard_normal(patient.max(initial=0) + 1)[patient]
        shocks = rng.standard_normal(len(patient) + len(_MEMORY))
        wander = np.convolve(shocks, _MEMORY, "valid")[1:]
        value = behaviour.typical * np.exp(behaviour.spread * (0.75 * offset + 0.66 * wander))
        value += behaviour.in_sepsis * flare
        value += behaviour.before_death * (decline + alone.get(variable, 0))
        values[variable] = value.round(behaviour.decimals)
    return values


def _episode_strengths(moments: pl.DataFrame) -> list[Values]:
    hour = pl.col("hour")
    since_flare = hour - pl.col("flare_hour")
    rise = (1 + since_flare / pl.col("flare_lead")).clip(0, 1)
    recovery = (-(since_flare - 12).clip(0) / 24).exp()
    progress = (1 - (pl.col("hours") - hour) / pl.col("decline_lead")).clip(0, 1)
    strengths = moments.select(
        flare=pl.col("flare_size") * (rise * np.pi / 2).sin() * recovery,
        decline=pl.col("decline_size") * (progress * np.pi / 2).sin(),
        lone=0.85 * (-(((hour - pl.col("lone_hour")) / 22) ** 2)).exp(),
    )
    return [column.to_numpy() for column in strengths]
