"""Small cohorts for the model's tests."""

import numpy as np
import pyarrow as pa

from pave_model import Dataset, Training

START = np.datetime64("2100-01-01", "us")
NORMAL = {name: {"normal_low": -1, "normal_high": 1} for name in ("v0", "v1", "v2")}
SMALL = Training(folds=3, epochs=20, width=32, learning_rate=3e-3, batch_size=16, device="cpu")


def tables(lengths, variables=3, codes=2, folds=3, seed=0):
    """Sets of a case and three controls. Cases have a raised `v0`; `c*` events are Boolean."""
    random = np.random.default_rng(seed)
    ids = np.arange(len(lengths))
    samples = {
        "sample_id": ids + 100,
        "subject_id": ids.astype(str),
        "label": (ids % 4 == 0).astype(int),
        "age": random.integers(18, 95, len(ids)),
        "gender": random.choice(["F", "M"], len(ids)),
        "fold": ids // 4 % folds,
    }
    owner = np.repeat(ids, lengths)
    names = np.array([f"v{i}" for i in range(variables)] + [f"c{i}" for i in range(codes)])
    kind = random.integers(len(names), size=len(owner))
    value = random.normal(size=len(owner)) + 3 * (kind == 0) * samples["label"][owner]
    events = {
        "sample_id": owner + 100,
        "time": START + random.integers(48 * 60, size=len(owner)).astype("m8[m]"),
        "variable": names[kind],
        "value": pa.array(value, mask=kind >= variables),
    }
    return pa.table(samples), pa.table(events)


def cohort(lengths, **options):
    return Dataset.from_tables(*tables(lengths, **options), variables=NORMAL)


def patients(*streams, **options):
    """Unlabelled women of 60, each from a list of (hour, variable, value)."""
    rows = [(index, *event) for index, stream in enumerate(streams) for event in stream]
    events = {
        "sample_id": [row[0] for row in rows],
        "time": np.array([START + np.timedelta64(row[1], "h") for row in rows], "M8[us]"),
        "variable": [row[2] for row in rows],
        "value": [row[3] for row in rows],
    }
    count = len(streams)
    samples = {"sample_id": list(range(count)), "age": [60] * count, "gender": ["F"] * count}
    return Dataset.from_tables(samples, events, **options)


def changed(table, **columns):
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})
