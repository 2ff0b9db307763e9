"""A cohort in memory: samples, each with a stream of events, as ragged arrays."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pave_model.errors import ModelError
from pave_model.files import read_document, read_table

TARGETS = ("binary", "multiclass", "regression")
GENDERS = ("F", "M")  # any other text, or none, has the code after these
_SAMPLE_FIELDS = ("sample_id", "subject", "age", "gender", "label", "fold", "anchor")
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_EVENT_FIELDS = ("variable", "time", "value")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Sample i owns the events `offsets[i]:offsets[i + 1]`, which are in order of time."""

    sample_id: np.ndarray
    subject: np.ndarray  # the same number for the samples of one patient
    age: np.ndarray  # years; NaN when unknown
    gender: np.ndarray  # index into GENDERS
    label: np.ndarray | None
    fold: np.ndarray | None
    offsets: np.ndarray
    variable: np.ndarray  # index into `variables`
    time: np.ndarray  # microseconds
    value: np.ndarray  # NaN for a Boolean event
    variables: tuple[str, ...]  # sorted
    normal_ranges: Mapping[str, tuple[float | None, float | None]]
    target: str
    classes: tuple[Any, ...]
    window_hours: float
    folds: int | None
    anchor: np.ndarray | None = None  # the times that `anchored` pinned
    split: str | None = None  # "rows" lets one patient's samples lie in several folds

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """Reads a cohort folder: `samples.parquet`, `events.parquet` and `cohort.json`."""
        folder = Path(folder)
        cohort = read_document(folder / "cohort.json")
        samples = read_table(folder / "samples.parquet")
        events = read_table(folder / "events.parquet", text_columns=("variable",))
        known = ("target", "classes", "window_hours", "folds", "variables", "split")
        options = {key: cohort[key] for key in known if cohort.get(key) is not None}
        try:
            return cls.from_tables(samples, events, **options)
        except ModelError as error:
            raise ModelError(f"{folder}: {error}") from error

    @classmethod
    def from_tables(
        cls,
        samples: Any,
        events: Any,
        *,
        target: str = "binary",
        classes: Sequence[Any] = (0, 1),
        window_hours: float = 48.0,
        folds: int | None = None,
        variables: Mapping[str, Mapping[str, Any]] | None = None,
        split: str | None = None,
    ) -> Self:
        """Takes Arrow, pandas or Polars tables, or dicts of columns, with rows in any order.

        `samples` needs only `sample_id`. `variables` gives each `normal_low` and `normal_high`.
        """
        if target not in TARGETS:
            raise ModelError(f"target must be one of {', '.join(TARGETS)}, not {target!r}.")
        if not window_hours > 0:
            raise ModelError(f"window_hours must be above 0, not {window_hours}.")
        sample_arrays = _sample_arrays(pa.table(samples), target, len(classes))
        return cls(
            **sample_arrays,
            **_event_arrays(pa.table(events), sample_arrays["sample_id"]),
            normal_ranges={
                name: (about.get("normal_low"), about.get("normal_high"))
                for name, about in (variables or {}).items()
            },
            target=target,
            classes=tuple(classes),
            window_hours=float(window_hours),
            folds=folds,
            split=split,
        )

    def __len__(self) -> int:
        return len(self.sample_id)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} samples, {len(self.time)} events, {self.target})"

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """Each event's sample."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def labels(self) -> np.ndarray:
        """`label`, for the steps that cannot do without it."""
        if self.label is None:
            raise ModelError("The samples need a label column for this step.")
        return self.label

    @property
    def hours_back(self) -> np.ndarray:
        """Each event's time before its sample's last event."""
        return (np.repeat(self._last_times(), self.lengths) - self.time) / 3.6e9

    def anchored(self) -> Self:
        """The same data, but taking events away leaves the `hours_back` of the others unchanged."""
        return replace(self, anchor=self._last_times())

    def _last_times(self) -> np.ndarray:
        if self.anchor is not None:
            return self.anchor
        last = np.zeros(len(self), dtype=np.int64)
        last[self.lengths > 0] = self.time[self.offsets[1:][self.lengths > 0] - 1]
        return last

    def events_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of these samples' events, and each sample's offset among those."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(lengths)
        return np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets

    def take(self, indices: Any) -> Self:
        """The samples at these positions, or under this Boolean mask, with their events."""
        rows = np.arange(len(self))[indices]
        events, offsets = self.events_of(rows)
        changes: dict[str, Any] = {name: getattr(self, name)[events] for name in _EVENT_FIELDS}
        for name in _SAMPLE_FIELDS:
            if getattr(self, name) is not None:
                changes[name] = getattr(self, name)[rows]
        return replace(self, offsets=offsets, **changes)

    def keep_events(self, keep: np.ndarray) -> Self:
        """The same samples, with only the events under this Boolean mask."""
        if keep.all():
            return self
        changes: dict[str, Any] = {name: getattr(self, name)[keep] for name in _EVENT_FIELDS}
        return replace(self, offsets=offsets_of(keep)[self.offsets], **changes)

    def vocabulary(self) -> Self:
        """One sample that has each of `variables` once with a value and once without."""
        count = len(self.variables)
        return replace(
            self.take([0]),
            offsets=np.array([0, 2 * count]),
            variable=np.repeat(np.arange(count, dtype=np.int32), 2),
            time=np.zeros(2 * count, dtype=np.int64),
            value=np.tile([0, np.nan], count),
        )

    def digest(self) -> str:
        """A hash of everything that a model can see."""
        digest = hashlib.sha256()
        for field in fields(self):
            part = getattr(self, field.name)
            is_array = isinstance(part, np.ndarray)
            digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
        return digest.hexdigest()


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _column(table: pa.Table, what: str, name: str, kind: pa.DataType, nulls: bool = False) -> Any:
    if name not in table.column_names:
        raise ModelError(f"The {what} have no {name} column.")
    column = table[name]
    try:
        if kind in (pa.string(), _CODED_TEXT):  # Polars' string views cast only to their own layout
            column = column.cast(_CODED_TEXT if pa.types.is_dictionary(column.type) else pa.string())
        column = column.cast(kind)
    except pa.ArrowException as error:
        raise ModelError(f"The {what}' {name} column cannot be read as {kind}.") from error
    if column.null_count and not nulls:
        raise ModelError(f"{name} is missing in {column.null_count} of the {what}.")
    return column


def _sample_arrays(samples: pa.Table, target: str, classes: int) -> dict[str, Any]:
    def optional(name: str, kind: pa.DataType, nulls: bool = False) -> Any:
        if name not in samples.column_names or samples[name].null_count == len(samples) > 0:
            return None
        return _column(samples, "samples", name, kind, nulls).to_numpy()

    sample_id = _column(samples, "samples", "sample_id", pa.int64()).to_numpy()
    if len(np.unique(sample_id)) < len(sample_id):
        raise ModelError("The samples repeat a sample_id.")
    label = optional("label", pa.float64() if target == "regression" else pa.int64())
    if label is not None and target != "regression" and not np.isin(label, range(classes)).all():
        raise ModelError(f"The labels of a {target} cohort must lie in 0 to {classes - 1}.")
    if label is not None and not np.isfinite(label).all():
        raise ModelError(f"{(~np.isfinite(label)).sum()} samples have a label that is not a finite number.")
    subject = optional("subject_id", pa.string())
    age = optional("age", pa.float64(), nulls=True)
    text = optional("gender", pa.string(), nulls=True)
    gender = np.full(len(samples), len(GENDERS))
    if text is not None:
        for code, name in enumerate(GENDERS):
            gender[text == name] = code
    return {
        "sample_id": sample_id,
        "subject": sample_id if subject is None else np.unique(subject, return_inverse=True)[1],
        "age": np.full(len(samples), np.nan) if age is None else age,
        "gender": gender,
        "label": label,
        "fold": optional("fold", pa.int64()),
    }


def _event_arrays(events: pa.Table, sample_id: np.ndarray) -> dict[str, Any]:
    owner = pc.index_in(_column(events, "events", "sample_id", pa.int64()), pa.array(sample_id))
    if owner.null_count:
        raise ModelError(f"{owner.null_count} events have a sample_id that no sample has.")
    text = _column(events, "events", "variable", _CODED_TEXT)
    text = text.unify_dictionaries().combine_chunks()
    variables = sorted(text.dictionary.take(pc.unique(text.indices)).to_pylist())
    codes = pc.index_in(text.dictionary, pa.array(variables, pa.string())).take(text.indices)
    if "time" in events.column_names and pa.types.is_integer(events["time"].type):
        raise ModelError("The events' time column holds plain numbers, where timestamps are needed.")
    time = _column(events, "events", "time", pa.timestamp("us")).cast(pa.int64())
    value = _column(events, "events", "value", pa.float64(), nulls=True)
    keys = [column.to_numpy() for column in (owner, time, codes, value)]
    if np.isinf(keys[-1]).any():
        raise ModelError(f"{np.isinf(keys[-1]).sum()} events have an infinite value.")
    if not _in_order(keys):
        order = np.lexsort(keys[::-1])
        keys = [key[order] for key in keys]
    return {
        "offsets": offsets_of(np.bincount(keys[0], minlength=len(sample_id))),
        "time": keys[1],
        "variable": keys[2],
        "value": keys[3],
        "variables": tuple(variables),
    }


def _in_order(keys: list[np.ndarray]) -> bool:
    tied = np.ones_like(keys[0][1:], dtype=bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True
