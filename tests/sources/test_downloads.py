"""Published sets, as downloads and unzip tools leave them."""

import gzip
import shutil

import polars as pl
import pytest

from pipelines.errors import PaveError
from pipelines.sources import source_class
from tests.mimic_files import MimicFiles, query
from tests.open_sets import physionet2012, physionet2019
from tests.sources.test_mimic4 import write
from tests.studies import pave
from tests.warehouses import warehouse_of


def move(path, target):
    path = path.rename(path.with_name("moving"))
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)


def core_folder(data):
    for name in ("patients.csv", "admissions.csv"):
        move(data / "hosp" / name, data / "core" / name)


def mirrored_site(data):
    for module in ("hosp", "icu"):
        move(data / module, data / "physionet.org/files/mimiciv/2.2" / module)
    write(data / "__MACOSX")


def a_folder_for_each_file(data):
    for path in list(data.rglob("*.csv")):
        move(path, path / path.name)


def parquet_copies(data):
    for path in list(data.rglob("*.csv")):
        pl.read_csv(path, try_parse_dates=True).write_parquet(path.with_suffix(".parquet"))
        path.unlink()


def unpacked_beside(data):
    for path in list(data.rglob("*.csv")):
        path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))


@pytest.mark.parametrize(
    "layout", [core_folder, mirrored_site, a_folder_for_each_file, parquet_copies, unpacked_beside]
)
def test_mimic(tmp_path, layout):
    def contents():
        warehouse = warehouse_of("mimic4", data, tmp_path)
        return [query(warehouse, f"FROM {table}") for table in ("stays", "events", "cultures", "antibiotics")]

    data = write(tmp_path / "data")
    expected = contents()
    layout(data)
    assert contents() == expected


def test_a_half_unpacked_table_and_two_releases_are_refused(tmp_path):
    unpacked_beside(data := write(tmp_path / "data"))
    chart = data / "icu/chartevents.csv"
    chart.write_text("".join(chart.read_text().splitlines(keepends=True)[:2]))
    with pytest.raises(
        PaveError, match=r"chartevents\.csv is not the size of what chartevents\.csv\.gz holds"
    ):
        warehouse_of("mimic4", data, tmp_path)
    write(tmp_path / "other")
    with pytest.raises(PaveError, match="has table patients twice"):
        warehouse_of("mimic4", tmp_path, tmp_path)


def test_a_chart_table_that_ends_early_is_refused(tmp_path):
    files = MimicFiles()
    for n in range(20):
        files.stay(heart_rate=80 if n < 14 else None)
    assert pave("init", tmp_path, "--source", "mimic3", "--data", files.write(tmp_path / "data")).code == 0
    assert "CHARTEVENTS.csv has no charts for 6 of 20 stays" in pave("run", tmp_path, "--until", "labels").err
    assert not (tmp_path / "labels").exists()


@pytest.mark.parametrize("kind", ["mimic3", "physionet2012", "physionet2019", "meds", "tables", "mhealth"])
def test_an_archive_is_named_as_one(tmp_path, kind):
    (tmp_path / "download.tar.gz").touch()
    for path in (tmp_path, tmp_path / "download.tar.gz"):
        with pytest.raises(PaveError, match=r"archive download\.tar\.gz|download\.tar\.gz is an archive"):
            source_class(kind)(kind=kind, path=path).suggest()


@pytest.mark.parametrize(
    ("kind", "unpack", "moves"),
    [
        (
            "physionet2019",
            physionet2019,
            {"training_setA": "a/training", "training_setB": "b/training_setB/x/y"},
        ),
        (
            "physionet2019",
            physionet2019,
            {"training_setA": "training_setA/data", "training_setB": "training_setB/data"},
        ),
        (
            "physionet2012",
            physionet2012,
            {"set-a": "x/y/z/set-a/files", "Outcomes-b.txt": "labels/Outcomes-b.txt"},
        ),
    ],
)
def test_sites_and_outcomes_do_not_depend_on_the_nesting(open_data, tmp_path, kind, unpack, moves):
    data = shutil.copytree(unpack(open_data, 5), tmp_path / "data")
    expected = query(warehouse_of(kind, data, tmp_path), "FROM stays")
    for name, target in moves.items():
        move(next(data.rglob(name)), data / target)
    assert query(warehouse_of(kind, data, tmp_path), "FROM stays") == expected
    assert len({row[5] for row in expected}) == 2
