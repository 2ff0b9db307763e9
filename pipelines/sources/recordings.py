"""Turn a wearable's raw signals into events, and stage them. An event's time is the end of its interval."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.lib.stride_tricks import sliding_window_view

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.progress import progress_bar
from pipelines.sources.record_files import Record
from pipelines.warehouse.variables import add_concepts

# The 2 decimals of clinical values would flatten a sensor at rest.
DECIMALS = 5
SLOWEST_RATE, FASTEST_RATE = 35, 220


@dataclass
class Recording:
    rows: int
    seconds: float
    age: int | None = None
    gender: str | None = None
    series: list[tuple[Concept, np.ndarray, np.ndarray]] = field(default_factory=list)
    """Each variable with its times, in seconds, and its values."""
    window_ends: np.ndarray = field(default_factory=lambda: np.empty(0))
    targets: np.ndarray = field(default_factory=lambda: np.empty(0))
    """One for each window; NaN where the window has no single target."""

    def add_spread(
        self, name: str, title: str, unit: str | None, signal: np.ndarray, hz: int, step: int
    ) -> None:
        """The mean and standard deviation of every `step` seconds, and of the shorter rest at the end."""
        starts = np.arange(0, len(signal), hz * step)
        sizes = np.diff(starts, append=len(signal))
        with np.errstate(invalid="ignore", over="ignore"):
            mean = np.add.reduceat(signal, starts) / sizes
            deviation = np.sqrt(np.add.reduceat((signal - np.repeat(mean, sizes)) ** 2, starts) / sizes)
        ends = (starts + sizes) / hz
        self._add(f"{name}_mean", f"{title}, mean", unit, ends, mean)
        self._add(f"{name}_sd", f"{title}, standard deviation", unit, ends, deviation)

    def add_rate(self, name: str, title: str, signal: np.ndarray, hz: int, step: int, span: int) -> None:
        """Every `step` seconds, the strongest frequency of the last `span`, among those a heart can have."""
        if len(signal) < span * hz:
            return
        windows = sliding_window_view(signal, span * hz)[:: step * hz]
        # A plain FFT of 8 s resolves only 7.5 beats a minute, so the spectrum is taken at every half beat.
        rates = np.arange(SLOWEST_RATE, FASTEST_RATE + 0.25, 0.5)
        phases = 2 * np.pi * np.outer(np.arange(span * hz) / hz, rates / 60)
        with np.errstate(invalid="ignore", over="ignore"):
            tapered = (windows - windows.mean(axis=1, keepdims=True)) * np.hanning(span * hz)
            power = np.hypot(tapered @ np.cos(phases), tapered @ np.sin(phases))
        # A flat or broken stretch has no rate, and the cleaning counts it as dropped.
        strongest = np.where(power.max(axis=1) > 1e-9, rates[power.argmax(axis=1)], np.nan)
        ends = span + step * np.arange(len(windows), dtype=float)
        self._add(f"{name}_rate", f"{title}, dominant rate", "/min", ends, strongest)

    def _add(self, variable: str, title: str, unit: str | None, ends: np.ndarray, values: np.ndarray) -> None:
        self.series.append(
            (Concept(variable=variable, title=title, unit=unit, decimals=DECIMALS), ends, values)
        )


def load_recordings(
    connection: DuckDBPyConnection,
    records: list[Record],
    read: Callable[[Path], Recording],
    task: str,
    window_seconds: float,
) -> None:
    """Each subject's recording is one stay. Only one recording's raw signals are in memory at a time."""
    run_sql(connection, "wearables/staging.sql")
    with progress_bar(f"Reading {len(records)} recordings") as advance:
        for key, record in enumerate(records):
            advance(key, len(records))
            _stage(connection, key, record.stay_id, read(record.path))
    run_sql(connection, "wearables/recordings.sql", task=task, window_seconds=window_seconds)


def _stage(connection: DuckDBPyConnection, key: int, stay_id: str, recording: Recording) -> None:
    facts = [key, stay_id, recording.age, recording.gender, recording.seconds, recording.rows]
    connection.execute("INSERT INTO recordings VALUES (?, ?, ?, ?, ?, ?)", facts)
    add_concepts(connection, [concept for concept, _, _ in recording.series])
    summaries = pa.concat_tables(
        pa.table({"variable": pa.repeat(concept.variable, len(ends)), "second": ends, "value": values})
        for concept, ends, values in recording.series
    )
    windows = pa.table({"second": recording.window_ends, "value": recording.targets})
    for table, rows in ("summaries", summaries), ("windows", windows):
        connection.register("incoming", rows)
        connection.execute(f"INSERT INTO {table} SELECT ?, * FROM incoming", [key])
    connection.unregister("incoming")
