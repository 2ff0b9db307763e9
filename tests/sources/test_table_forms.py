"""The same stays, events and outcomes, however a hospital lays them out."""

import shutil
from datetime import date, datetime, timedelta

import polars as pl
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from pipelines.errors import PaveError
from pipelines.files import read_table
from tests.conftest import ROOT
from tests.mimic_files import query
from tests.own_tables import warehouse_of
from tests.studies import edit_settings, pave
from tests.ward import SOURCES, Ward, at, day, run


def ward():
    ward = Ward(4).add(1, at(1, 24), "heart_rate", 99).add(1, at(1, 9), "troponin", 1.125)
    return ward.add(2, at(2, 9), "systolic_bp", 120).add(2, at(2, 9), "diastolic_bp", 80)


def contents(warehouse):
    tables = ("stays", "events", "outcomes")
    return [query(warehouse, f"FROM {table} ORDER BY ALL") for table in tables]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return contents(ward().warehouse(tmp_path_factory.mktemp("clean")))


def typed(name="events"):
    return pl.DataFrame(getattr(ward(), name), infer_schema_length=None)


def save_workbook(path, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [["An export"], [], list(rows[0]), *(list(row.values()) for row in rows)]:
            sheet.append(row)
    book.save(path)


def wide(folder):
    typed().pivot("variable", index=["stay_id", "time"]).with_row_index("row_id").write_csv(
        folder / "events.csv"
    )


def wide_with_units(folder):
    table = typed().pivot("variable", index=["stay_id", "time"]).with_columns(troponin_unit=pl.lit("ng/mL"))
    table.rename({"heart_rate": "Heart rate [bpm]"}).write_parquet(folder / "events.parquet")


def pressures_in_one_cell(folder):
    changed = Ward(4).add(1, at(1, 24), "heart_rate", "99 bpm").add(1, at(1, 9), "troponin", "1.125 H")
    changed.add(2, at(2, 9), "NIBP", "120 / 80").write(folder)


def since_entry():
    return (
        typed()
        .join(typed("stays"), on="stay_id")
        .select(*typed().columns, since=pl.col("time") - pl.col("intime"))
    )


def durations(folder):
    since_entry().drop("time").rename({"since": "time"}).write_parquet(folder / "events.parquet")


def minutes(folder):
    since_entry().with_columns(time=pl.col("since").dt.total_minutes()).drop("since").write_csv(
        folder / "events.csv"
    )
    return 'events.time_unit = "minutes"'


def durations_as_text(folder):
    table = since_entry().to_pandas()
    table.assign(time=table.pop("since")).to_csv(folder / "events.csv", index=False)


def workbook(folder):
    save_workbook(folder / "events.xlsx", Data=ward().events)


def sheets(folder):
    (folder / "stays.csv").unlink()
    save_workbook(folder / "all.xlsx", Stays=ward().stays, Charts=ward().events)
    return 'stays = { file = "all.xlsx", sheet = "Stays" }\nevents = { file = "all.xlsx", sheet = "Charts" }'


def numbered_parts(folder):
    typed()[:9].write_csv(folder / "events.csv")
    typed()[9:].select(typed().columns[::-1]).write_csv(folder / "Events_2.csv", separator=";")
    return 'decimal_mark = "."'


def pattern(folder):
    for number, part in enumerate(typed().iter_slices(7)):
        part.write_csv(folder / f"chart [{number}].csv")
    return 'events.file = "chart*.csv"'


def parquet_folder(folder):
    pq.write_to_dataset(typed().to_arrow(), folder / "events.parquet", partition_cols=["variable"])
    (folder / "events.parquet" / "_SUCCESS").touch()


def own_encoding(folder):
    (folder / "events.csv").write_bytes(typed().write_csv().encode("utf-16"))
    return 'events.encoding = "utf-16"'


def nested(folder):
    shutil.rmtree(folder)
    ward().write(folder / "export" / "export")


@pytest.mark.parametrize(
    "form",
    [
        wide, wide_with_units, pressures_in_one_cell, durations, minutes, durations_as_text, workbook, sheets,
        numbered_parts, pattern, parquet_folder, own_encoding, nested,
    ],
)  # fmt: skip
def test_a_form_reads_as_the_clean_files(clean, tmp_path, form):
    (ward().write(tmp_path) / "events.csv").unlink()
    settings = form(tmp_path) or ""
    assert contents(warehouse_of(tmp_path, "tables", SOURCES["tables"] + settings)) == clean


def test_a_workbook_tells_a_date_from_midnight(tmp_path):
    changed = ward().add(0, day(0, 1), "heart_rate", 200)
    assert {type(row["time"]) for row in changed.events} == {date, datetime}
    (changed.write(tmp_path) / "events.csv").unlink()
    save_workbook(tmp_path / "events.xlsx", Data=changed.events)
    late = "SELECT value, available_time - time FROM events WHERE hour(time) = 0 ORDER BY 1"
    assert query(warehouse_of(tmp_path, "tables", SOURCES["tables"]), late) == [
        (99, timedelta()),
        (200, timedelta(1)),
    ]


def test_each_file_has_its_encoding_and_a_shared_one_garbles_none(tmp_path):
    changed = ward().add(0, at(0, 9), "creatinine", 88.4, unit="µmol/L")
    changed.stays[0]["site"] = "Réa"
    changed.write(tmp_path)
    (tmp_path / "events.csv").write_bytes(changed.table("events").write_csv().encode("cp1252"))
    warehouse = warehouse_of(tmp_path, "tables", SOURCES["tables"] + 'events.encoding = "cp1252"')
    assert query(warehouse, "SELECT max(site), (SELECT min(value) FROM events) FROM stays") == [("Réa", 1)]
    with pytest.raises(PaveError, match=r'stays\.csv, data row 1.*encoding = "utf-8"'):
        warehouse_of(tmp_path, "tables", SOURCES["tables"] + 'encoding = "cp1252"')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"stay_id,time,Test,Wert\ns0,{at(0, 9)},Puls,80\n", "no column variable or value.*wide = true"),
        (f"stay_id,time,heart_rate,SepsisLabel\ns0,{at(0, 9)},80,1\n", "SepsisLabel .* could be the outcome"),
        ("stay_id,time,heart_rate\ns0,90,80\n", "a number where a date belongs.*time_unit"),
    ],
)
def test_a_table_that_can_be_read_in_two_ways_is_refused(tmp_path, text, cause):
    (ward().write(tmp_path) / "events.csv").write_text(text)
    with pytest.raises(PaveError, match=cause):
        warehouse_of(tmp_path, "tables", SOURCES["tables"])


def test_several_sheets_need_a_choice_and_a_fault_names_its_part(tmp_path):
    ward().write(tmp_path)
    save_workbook(tmp_path / "events_2.xlsx", A=ward().events, B=[ward().events[0] | {"stay_id": "S0"}])
    with pytest.raises(PaveError, match=r'several sheets: A, B.*sheet = "A"'):
        warehouse_of(tmp_path, "tables", SOURCES["tables"])
    with pytest.raises(PaveError, match=r"events_2\.xlsx, data row 1: its stay_id differs"):
        warehouse_of(tmp_path, "tables", SOURCES["tables"] + 'events.sheet = "B"')


def test_a_real_wide_export_runs_from_its_example_and_from_init(open_data, tmp_path):
    data = open_data / "yaib-eicu-demo" / "mortality24"
    shutil.copy(ROOT / "examples" / "yaib-mortality24.toml", tmp_path / "pave.toml")
    edit_settings(tmp_path, "../yaib-eicu-demo/mortality24", str(data))
    edit_settings(
        tmp_path,
        '["pave_plus", "lightgbm"]',
        '["lightgbm"]\ntraining.rounds = 1\nevaluation.shapley_samples = 2',
    )
    run(tmp_path, "report")
    samples = read_table(tmp_path / "cohorts/hospital_death-at24h/samples.parquet")
    assert (samples.height, samples["label"].sum()) == (1366, 70)
    before_the_last_hour = pl.read_parquet(data / "dyn.parquet").filter(pl.col("time") < timedelta(hours=24))
    kept = before_the_last_hour.filter(pl.col("stay_id").cast(str).is_in(samples["stay_id"].implode()))
    events = read_table(tmp_path / "cohorts/hospital_death-at24h/events.parquet")
    assert events.filter(variable="urine").height == kept["urine"].count()

    assert pave("init", tmp_path / "new", "--source", "tables", "--data", data).code == 0
    assert "1,366 with 70 cases" in run(tmp_path / "new").out
