"""A synthetic cohort in which two findings say nothing alone and much together."""

from pathlib import Path
from typing import Any

import numpy as np

from pave_model import Dataset, Training, cross_validate
from pave_model.patterns import explain_patterns

VARIABLES = ("heart_rate", "systolic_bp", "lactate", "temperature", "glucose", "sodium", "spo2", "wbc")
PLANTED = {("heart_rate", "high"), ("systolic_bp", "low")}
HARMLESS = {("lactate", "high"), ("temperature", "high")}
FOLDS, READINGS, SHIFT = 5, 12, 4.0


def planted_cohort(samples: int, seed: int, share: float = 0.25, hours: float = 24) -> Dataset:
    """Each planted finding occurs in `share` of cases and of controls, in an episode of `hours`.

    Cases have both or neither, and controls at most one. The harmless pair occurs together
    in `share` of everyone. Values are standard normal outside an episode, and normal within 2.
    """
    random, ids = np.random.default_rng(seed), np.arange(samples)
    label, draw = ids % 4 == 0, random.random(samples)
    fast = draw < share
    low = np.where(label, fast, draw > 1 - share)
    harmless = random.random(samples) < share
    shifts = np.zeros((samples, len(VARIABLES), 1))
    shifts[:, :4, 0] = SHIFT * np.column_stack([fast, -1.0 * low, harmless, harmless])
    hour = random.uniform(0, 48, (samples, len(VARIABLES), READINGS))
    since = hour - random.uniform(0, 48 - hours, (samples, 1, 1))
    value = random.normal(size=hour.shape) + shifts * ((since >= 0) & (since < hours))
    events = {
        "sample_id": np.repeat(ids, hour[0].size),
        "time": np.datetime64("2100-01-01", "us") + (hour.ravel() * 3600).astype("m8[s]"),
        "variable": np.tile(np.repeat(VARIABLES, READINGS), samples),
        "value": value.ravel(),
    }
    people = {"sample_id": ids, "label": label.astype(int), "fold": ids // 4 % FOLDS}
    ranges = {name: {"normal_low": -2, "normal_high": 2} for name in VARIABLES}
    return Dataset.from_tables(people, events, variables=ranges)


def by_effect(model: str, data: Dataset, folder: Path, **training: Any) -> list[dict[str, Any]]:
    """One round's patterns, from the largest mean effect among cases down."""
    cross_validate(model, data, Training(folds=FOLDS, rounds=1, **training), folder)
    return explain_patterns(folder, data, folder).sort_by("effect_rank").to_pylist()


def findings(pattern: dict[str, Any]) -> set[tuple[str, str]]:
    """With "very high" read as "high", and "very low" as "low"."""
    sides = [side for side in ("first", "second") if pattern[f"{side}_variable"]]
    return {(pattern[f"{side}_variable"], pattern[f"{side}_range"].removeprefix("very ")) for side in sides}
