"""Read one subject's MHEALTH log: 50 rows a second, no header, 23 channels and the activity."""

import warnings
from pathlib import Path

import numpy as np

from pipelines.errors import PaveError
from pipelines.sources.mhealth import ACTIVITIES, WINDOW_SECONDS
from pipelines.sources.recordings import Recording

HZ = 50
STEP_SECONDS = 1

_SENSORS = {"acc": ("acceleration", "m/s2"), "gyro": ("rotation", "deg/s"), "mag": ("magnetic field", None)}


def _axes(place: str, *sensors: str) -> list[tuple[str, str, str | None]]:
    return [
        (f"{place}_{sensor}_{axis}", f"{place.title()} {_SENSORS[sensor][0]} {axis}", _SENSORS[sensor][1])
        for sensor in sensors
        for axis in "xyz"
    ]


CHANNELS = [
    *_axes("chest", "acc"),
    *((f"ecg_{lead}", f"ECG lead {lead}", "mV") for lead in (1, 2)),
    *_axes("ankle", *_SENSORS),
    *_axes("forearm", *_SENSORS),
]


def read_log(path: Path, with_outcomes: bool) -> Recording:
    rows = _read_numbers(path)
    if rows.shape[1] != len(CHANNELS) + 1 and (with_outcomes or rows.shape[1] != len(CHANNELS)):
        raise PaveError(f"{path} has {rows.shape[1]} columns, not {len(CHANNELS)} channels and the activity.")
    recording = Recording(len(rows), len(rows) / HZ)
    for channel, signal in zip(CHANNELS, np.ascontiguousarray(rows.T), strict=False):
        recording.add_spread(*channel, signal, HZ, STEP_SECONDS)
    if with_outcomes:
        recording.targets = _window_classes(path, rows[:, -1])
        recording.window_ends = WINDOW_SECONDS * np.arange(1.0, len(recording.targets) + 1)
    return recording


def _read_numbers(path: Path) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which is refused below
            rows = np.loadtxt(path, ndmin=2, comments=None, encoding="utf-8-sig")
    except OSError as error:
        raise PaveError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        cause = str(error).split("; use `usecols`")[0].rstrip(".")
        raise PaveError(f"{path} is not rows of numbers between tabs or spaces: {cause}.") from error
    if not rows.size:
        raise PaveError(f"{path} is empty.")
    return rows


def _window_classes(path: Path, activity: np.ndarray) -> np.ndarray:
    """Windows do not overlap. One that holds two activities, or activity 0 (none), has no class."""
    for row in np.flatnonzero(~np.isin(activity, np.arange(len(ACTIVITIES) + 1)))[:1]:
        raise PaveError(
            f"{path}, row {row + 1:,}: the activity is {activity[row]:g}, not 0 to {len(ACTIVITIES)}."
        )
    size = WINDOW_SECONDS * HZ
    windows = np.pad(activity, (0, -len(activity) % size)).reshape(-1, size)
    first = windows[:, 0]
    return np.where((first > 0) & (windows == first[:, None]).all(axis=1), first - 1, np.nan)
