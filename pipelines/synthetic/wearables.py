"""Write seeded, made-up MHEALTH and PPG-DaLiA files of any size. The defaults are the published sizes.

In each, one sensor carries the target and the others are noise.
"""

import pickle
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from pipelines.errors import PaveError
from pipelines.sources.mhealth import ACTIVITIES
from pipelines.sources.mhealth_reader import CHANNELS, HZ
from pipelines.sources.ppg_dalia import WINDOW_SECONDS
from pipelines.sources.ppg_dalia_reader import SIGNALS, STEP_SECONDS
from pipelines.synthetic.folders import synthetic_folder

# The names of the planted sensor's variables start with these.
MHEALTH_PLANTED = "ankle_gyro_y"
PPG_DALIA_PLANTED = "wrist_bvp"

# A round of all the activities needs two whole windows of each, and rests between them.
MIN_MHEALTH_SECONDS = 72
LONGEST_BOUT_SECONDS = 60


def write_mhealth(folder: Path, subjects: int = 10, seconds: int = 2430, seed: int = 0) -> None:
    """Each subject does every activity once, in an order of their own, for up to a minute."""
    arguments = _checked(subjects, seconds, seed, MIN_MHEALTH_SECONDS)
    with synthetic_folder(
        folder, lambda name: name.lower().startswith("mhealth_subject"), arguments
    ) as staging:
        for subject in range(1, subjects + 1):
            rng = np.random.default_rng([seed, subject])
            activity = np.zeros(seconds * HZ, int)
            slot = seconds // len(ACTIVITIES)
            for place, code in enumerate(rng.permutation(len(ACTIVITIES)) + 1):
                start = place * slot
                activity[start * HZ : (start + min(slot - 1, LONGEST_BOUT_SECONDS)) * HZ] = code
            columns = {name: rng.normal(0, 1, len(activity)) for name, _, _ in CHANNELS}
            swing = np.sin(2 * np.pi * 2 * np.arange(len(activity)) / HZ)
            columns[MHEALTH_PLANTED] += activity * (1 + swing / 2)
            pl.DataFrame(columns | {"activity": activity}).write_csv(
                staging / f"mHealth_subject{subject}.log",
                include_header=False,
                separator="\t",
                float_precision=4,
            )


def write_ppg_dalia(folder: Path, subjects: int = 15, seconds: int = 8640, seed: int = 0) -> None:
    """The pulse wave beats at the heart rate. So does the ECG, as it does in the real files."""
    arguments = _checked(subjects, seconds, seed, WINDOW_SECONDS)
    with synthetic_folder(folder, lambda name: name.lower().endswith(".pkl"), arguments) as staging:
        for subject in range(1, subjects + 1):
            contents = _ppg_dalia_subject(seconds, np.random.default_rng([seed, subject]))
            (staging / f"S{subject}").mkdir()
            write_python2_pickle(
                staging / f"S{subject}" / f"S{subject}.pkl", contents | {"subject": f"S{subject}"}
            )


def _checked(subjects: int, seconds: int, seed: int, min_seconds: int) -> dict[str, int]:
    arguments = {"subjects": subjects, "seconds": seconds, "seed": seed}
    for (name, value), least in zip(arguments.items(), (1, min_seconds, 0), strict=True):
        if value < least:
            raise PaveError(f"{name} must be at least {least}, not {value}")
    return arguments


def _ppg_dalia_subject(seconds: int, rng: np.random.Generator) -> dict[str, object]:
    knots = np.arange(0, seconds + 40, 40)
    rate = np.interp(np.arange(seconds) + 0.5, knots, rng.uniform(55, 150, len(knots)))
    beats = np.concatenate([[0], np.cumsum(rate / 60)])
    signals: dict[str, dict[str, np.ndarray]] = {"wrist": {}, "chest": {}}
    for signal in SIGNALS:
        values = rng.normal(0, 1, (seconds * signal.hz, signal.axes))
        if signal.key in ("BVP", "ECG"):
            phase = 2 * np.pi * np.interp(np.arange(len(values)) / signal.hz, np.arange(seconds + 1), beats)
            values[:, 0] += 3 * np.cos(phase) if signal.key == "BVP" else 20 * (np.cos(phase) > 0.98)
        signals[signal.device][signal.key] = values
    starts = np.arange(0, seconds - WINDOW_SECONDS + 1, STEP_SECONDS)
    return {
        "signal": signals,
        "label": (beats[starts + WINDOW_SECONDS] - beats[starts]) * 60 / WINDOW_SECONDS,
        "activity": np.zeros((seconds * 4, 1)),
        "questionnaire": {"AGE": int(rng.integers(21, 56)), "Gender": str(rng.choice([" f", " m"]))},
    }


def write_python2_pickle(path: Path, contents: dict[str, object]) -> None:
    """Python 3 cannot write the strings of raw bytes in which Python 2 keeps an array."""
    with path.open("wb") as file:
        file.writelines([pickle.PROTO + b"\x02", *_opcodes(contents), pickle.STOP])


def _opcodes(value: object) -> Iterator[bytes]:
    if isinstance(value, np.ndarray | np.dtype):
        constructor, arguments, state = cast(tuple, value.__reduce__())
        name = b"numpy\ndtype\n" if constructor is np.dtype else b"numpy.core.multiarray\n_reconstruct\n"
        yield from (pickle.GLOBAL + name, *_opcodes(arguments), pickle.REDUCE, *_opcodes(state), pickle.BUILD)
    elif isinstance(value, dict):
        yield from (
            pickle.MARK,
            *(code for pair in value.items() for part in pair for code in _opcodes(part)),
        )
        yield pickle.DICT
    elif isinstance(value, tuple):
        yield from (pickle.MARK, *(code for part in value for code in _opcodes(part)), pickle.TUPLE)
    elif isinstance(value, str | bytes):
        data = value.encode("latin-1") if isinstance(value, str) else value
        yield from (pickle.BINSTRING + struct.pack("<i", len(data)), data)
    elif value is np.ndarray:
        yield pickle.GLOBAL + b"numpy\nndarray\n"
    else:
        yield pickle.dumps(value, protocol=2)[2:-1]
