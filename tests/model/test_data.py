import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from pave_model import Dataset, ModelError
from pave_model.batching import MAX_PADDING, MAX_SLOTS, Streams
from pave_model.encoding import Encoding, demographic_groups
from pave_model.findings import RANGES, findings_of, fit_edges
from tests.model.cohorts import NORMAL, changed, cohort, patients, tables


@pytest.fixture
def folder(tmp_path):
    samples, events = tables([5, 0, 7, 2])
    pq.write_table(samples, tmp_path / "samples.parquet")
    pq.write_table(events, tmp_path / "events.parquet", row_group_size=3)
    (tmp_path / "cohort.json").write_text(json.dumps({"format": 1, "variables": NORMAL}))
    return tmp_path


def test_a_folder_reads_as_its_tables_do(folder):
    data = Dataset.read(folder)
    assert data.lengths.tolist() == [5, 0, 7, 2]
    assert data.digest() == cohort([5, 0, 7, 2]).digest()


@pytest.mark.parametrize("name", ["samples.parquet", "events.parquet", "cohort.json"])
@pytest.mark.parametrize("missing", [False, True])
def test_a_bad_file_is_named(folder, name, missing):
    path = folder / name
    path.write_bytes(path.read_bytes()[:-20])
    if missing:
        path.unlink()
    with pytest.raises(ModelError, match=name):
        Dataset.read(folder)


@pytest.mark.parametrize("text", [pa.string_view(), pa.large_string()])
@pytest.mark.parametrize("coded", [False, True])
def test_the_order_and_encoding_of_events_do_not_matter(text, coded):
    def recoded(column):
        return column.cast(text).dictionary_encode() if coded else column.cast(text)

    samples, events = tables([300, 0, 200])
    shuffled = events.take(np.random.default_rng(0).permutation(len(events)))
    shuffled = changed(shuffled, variable=recoded(shuffled["variable"]))
    other = changed(samples, gender=recoded(samples["gender"]))
    assert Dataset.from_tables(other, shuffled).digest() == Dataset.from_tables(samples, events).digest()


@pytest.mark.parametrize(
    ("in_samples", "in_events", "message"),
    [
        ({"sample_id": [100, 100]}, {}, "repeat a sample_id"),
        ({"label": [0, 2]}, {}, "0 to 1"),
        ({"label": [0, None]}, {}, "label is missing in 1"),
        ({}, {"sample_id": [100, 7]}, "1 events have a sample_id"),
        ({}, {"value": [1.0, np.inf]}, "infinite"),
        ({}, {"value": ["1", "high"]}, "value column"),
        ({}, {"time": pa.nulls(2)}, "time is missing in 2"),
        ({}, {"time": [0, 5]}, "time column"),
        ({}, {"variable": ["a", None]}, "variable is missing in 1"),
    ],
)
def test_bad_tables_are_refused(in_samples, in_events, message):
    samples, events = tables([1, 1])
    with pytest.raises(ModelError, match=message):
        Dataset.from_tables(changed(samples, **in_samples), changed(events, **in_events))


def test_take_keeps_each_samples_events():
    data = patients([(1, "a", 1), (2, "b", 2)], [], [(3, "a", 3)]).take([2, 1, 0])
    assert data.sample_id.tolist() == [2, 1, 0]
    assert data.offsets.tolist() == [0, 1, 1, 3]
    assert data.value.tolist() == [3, 1, 2]


def test_values_scale_by_the_training_range_and_time_runs_back_from_the_last_event():
    encoding = Encoding.fit(patients([(0, "hr", 60), (1, "hr", 100), (2, "flat", 5), (3, "code", None)]))
    data = patients([(0, "hr", 70), (36, "hr", 200), (48, "hr", 10), (60, "flat", 9), (60, "code", None)])
    assert encoding.values(data, encoding.tokens(data)).tolist() == [0.25, 1, 0, 0, 0]
    assert encoding.times(data).tolist() == [1, 0.5, 0.25, 0, 0]


def test_demographic_groups():
    samples = {"sample_id": [1, 2, 3, 4], "age": [29, 30, 300, None], "gender": ["F", "M", "X", None]}
    data = Dataset.from_tables(samples, tables([])[1])
    assert demographic_groups(data).tolist() == [[2, 11], [3, 12], [9, 13], [10, 13]]


def test_five_ranges_include_the_normal_ends_and_split_at_the_medians():
    values = [30, 40, 50, 60, 100, 110, 120, 130, None]
    ranges = {"hr": {"normal_low": 60, "normal_high": 100}}
    data = patients([(hour, "hr", value) for hour, value in enumerate(values)], variables=ranges)
    expected = ["very low", "low", "low", "normal", "normal", "high", "high", "very high", "present"]
    assert [RANGES[finding] for finding in findings_of(data, fit_edges(data))] == expected


def test_ranges_come_from_quantiles_when_no_normal_range_is_known():
    data = patients([(hour, "x", hour) for hour in range(9)])
    assert fit_edges(data) == {"x": [0.5, 2, 6, 7.5]}


def test_an_epoch_has_every_event_once_and_little_padding():
    lengths = np.append(np.random.default_rng(0).integers(1, 400, 999), 10_000)
    data = cohort(lengths)
    streams = Streams(data, Encoding.fit(data), torch.device("cpu"))
    batches = [b for rows in streams.shuffled(64, np.random.default_rng(0)) for b in streams.batches(rows)]
    assert sorted(row for batch in batches for row in batch.rows) == list(range(1000))
    assert sum(batch.valid.sum() for batch in batches) == lengths.sum()
    assert sum(batch.valid.numel() for batch in batches) < 1.35 * lengths.sum()
    assert all(b.valid.numel() <= MAX_SLOTS and (~b.valid).sum() <= MAX_PADDING for b in batches)
