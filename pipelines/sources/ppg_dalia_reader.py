"""Read one subject's PPG-DaLiA pickle."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipelines.errors import PaveError
from pipelines.sources.plain_pickle import PlainPickle
from pipelines.sources.ppg_dalia import WINDOW_SECONDS
from pipelines.sources.recordings import Recording

STEP_SECONDS = 2
MAX_SECONDS_APART = 10


class Signal(NamedTuple):
    device: str
    key: str
    title: str
    hz: int
    unit: str | None = None
    axes: int = 1
    has_rate: bool = False


SIGNALS = (
    Signal("wrist", "BVP", "Pulse wave", 64, has_rate=True),
    # Steps and arm swings show in the pulse wave too, and their rate lets a model tell them from the pulse.
    Signal("wrist", "ACC", "Wrist acceleration", 32, "g", axes=3, has_rate=True),
    Signal("wrist", "EDA", "Skin conductance", 4, "uS"),
    Signal("wrist", "TEMP", "Skin temperature", 4, "degC"),
    Signal("chest", "ACC", "Chest acceleration", 700, "g", axes=3),
    Signal("chest", "ECG", "ECG", 700, "mV"),
    Signal("chest", "Resp", "Breathing", 700, "%"),
)


def read_subject(path: Path, with_outcomes: bool) -> Recording:
    contents = PlainPickle(path)
    age, gender = contents.get("questionnaire", "AGE"), contents.get("questionnaire", "Gender")
    recording = Recording(
        rows=0,
        seconds=0,
        age=int(min(age, 90)) if isinstance(age, int | float) and age >= 0 else None,
        gender={"f": "F", "m": "M"}.get(gender.strip().lower()) if isinstance(gender, str) else None,
    )
    lengths = {}
    for signal in SIGNALS:
        keys = ("signal", signal.device, signal.key)
        # The ECG is there for the label.
        if signal.key == "ECG" and not with_outcomes and contents.get(*keys) is None:
            continue
        values = _numbers(path, contents, keys, signal.axes)
        lengths[".".join(keys)] = len(values) / signal.hz
        recording.rows += len(values)
        _summarize(recording, signal, values)
    recording.seconds = max(lengths.values())
    if with_outcomes:
        labels = _numbers(path, contents, ("label",), 1)[:, 0]
        recording.targets = np.where(labels > 0, labels, np.nan)
        recording.window_ends = WINDOW_SECONDS + STEP_SECONDS * np.arange(len(labels), dtype=float)
        lengths["label"] = recording.window_ends[-1]
    # The file states no rates, so only the lengths can show that one is not the published one.
    shortest, *_, longest = sorted(lengths, key=lengths.__getitem__)
    if lengths[longest] - lengths[shortest] > MAX_SECONDS_APART:
        raise PaveError(
            f"{path}: at the published rates, {shortest} lasts {lengths[shortest]:,.0f} s "
            f"but {longest} lasts {lengths[longest]:,.0f} s."
        )
    return recording


def _summarize(recording: Recording, signal: Signal, values: np.ndarray) -> None:
    name = f"{signal.device}_{signal.key.lower()}"
    axes = [(f"_{axis}", f" {axis}") for axis in "xyz"] if signal.axes > 1 else [("", "")]
    for (suffix, words), column in zip(axes, values.T, strict=True):
        recording.add_spread(
            name + suffix, signal.title + words, signal.unit, column, signal.hz, STEP_SECONDS
        )
    if signal.has_rate:
        wave = np.linalg.norm(values, axis=1) if signal.axes > 1 else values[:, 0]
        recording.add_rate(name, signal.title, wave, signal.hz, STEP_SECONDS, WINDOW_SECONDS)


def _numbers(path: Path, contents: PlainPickle, keys: tuple[str, ...], columns: int) -> np.ndarray:
    values, name = contents.get(*keys), ".".join(keys)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf" or not values.size:
        raise PaveError(f"{path} has no array of numbers under {name}.")
    table = values[:, None] if values.ndim == 1 else values
    if table.shape[1:] != (columns,):
        raise PaveError(f"{path}: {name} has the shape {values.shape}, not (samples, {columns}).")
    return table.astype(float, copy=False)
