import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines import database
from pipelines.errors import PaveError
from pipelines.labels.build import build_labels
from pipelines.labels.settings import LabelSettings
from tests import mimic_files as item
from tests.mimic_files import MimicFiles, query, warehouse_from
from tests.warehouses import warehouse_of


@pytest.fixture
def files():
    files = MimicFiles()
    files.stay().lab(1, item.WBC, 15).culture(2).dose(3)
    files.stay(death=40)
    return files


def contents(warehouse):
    return {table: query(warehouse, f"FROM {table}") for (table,) in query(warehouse, "SHOW TABLES")}


def test_letter_case_and_compression_change_nothing(files, tmp_path):
    plain = files.write(tmp_path / "it's [plain]")
    for path in list(plain.iterdir()):
        path.rename(path.with_name(path.name.lower()))
    packed = files.write(tmp_path / "packed", full_release=True)
    assert contents(warehouse_from(plain)) == contents(warehouse_from(packed))


def test_a_missing_table_is_named(files, tmp_path):
    (files.write(tmp_path / "mimic") / "LABEVENTS.csv").unlink()
    with pytest.raises(PaveError, match="mimic has no table LABEVENTS"):
        warehouse_from(tmp_path / "mimic")


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(PaveError, match=r"data folder .*absent"):
        warehouse_from(tmp_path / "absent")


def test_files_without_stays_are_refused(tmp_path):
    with pytest.raises(PaveError, match="hold no ICU stays"):
        warehouse_from(MimicFiles().write(tmp_path / "mimic"))


@pytest.mark.parametrize("table", ["PATIENTS", "ADMISSIONS", "ICUSTAYS"])
def test_conflicting_ids_are_refused(files, tmp_path, table):
    files.rows[table].append([*files.rows[table][0][:-1], None])
    with pytest.raises(PaveError, match=f"{table}.csv: data rows 1 and 3 have the same"):
        warehouse_from(files.write(tmp_path / "mimic"))


def test_an_exact_repeat_is_merged_and_counted(files, tmp_path):
    files.rows["ICUSTAYS"].append(files.rows["ICUSTAYS"][0])
    warehouse = warehouse_from(files.write(tmp_path / "mimic"))
    assert query(warehouse, "FROM source_tables WHERE name = 'ICUSTAYS'") == [("ICUSTAYS", 3, 2)]


@pytest.mark.parametrize("table", ["PATIENTS", "ADMISSIONS"])
def test_a_stay_without_its_patient_or_admission_is_refused(files, tmp_path, table):
    files.rows[table].pop()
    with pytest.raises(PaveError, match=f"{table}.csv has no row .* of 1 of the stays"):
        warehouse_from(files.write(tmp_path / "mimic"))


def crowded_files(numbers):
    """Few distinct times and values, so that ties and overlapping stays are the rule."""
    files = MimicFiles()
    for _ in range(6):
        first = files.stay(hours=numbers.choice([6, 24, None]), death=numbers.choice([None, 6, 30]))
        files.stay(entry=numbers.choice([0, 6, 27]), hours=6, admission_of=first)
        for _ in range(25):
            hour = numbers.randrange(-9, 36, 3)
            first.chart(hour, item.HEART_RATE, numbers.choice([0, 70.1, 95.3, 130]))
            first.chart(hour, item.CELSIUS, numbers.choice([35.5, 37.01, 102.2]))
            first.chart(hour, item.CODE_STATUS, numbers.choice(["Full code", "DNR / DNI"]))
        for _ in range(3):
            first.culture(numbers.choice([0, 3]), numbers.choice(["URINE", "SPUTUM"]), numbers.random() < 0.7)
            first.order(numbers.choice([0, 24]), numbers.choice(["Cefepime", "Linezolid"]))
            first.dose(numbers.choice([3, 24, 60]))
    return files


@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(numbers=st.randoms(use_true_random=True), order=st.integers())
def test_row_order_and_thread_count_change_nothing(tmp_path_factory, numbers, order):
    files, results = crowded_files(numbers), []
    open_database = database.duckdb.connect
    for shuffle, threads in (None, 1), (order, 4):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                database.duckdb,
                "connect",
                lambda config, n=threads: open_database(config=config | {"threads": n}),
            )
            warehouse = warehouse_from(
                files.write(tmp_path_factory.mktemp("order") / "mimic", shuffle=shuffle)
            )
            labels = [
                build_labels(warehouse, rule, rule, LabelSettings()) for rule in ("mortality", "sepsis2")
            ]
        results.append((contents(warehouse), [(each.table.rows(), each.attrition.rows) for each in labels]))
    assert results[0] == results[1]


def test_scoring_needs_no_outcome_tables(files, tmp_path):
    folder = files.write(tmp_path / "mimic")
    events = query(warehouse_from(folder), "FROM events")
    for table in "ADMISSIONS", "PRESCRIPTIONS", "MICROBIOLOGYEVENTS", "INPUTEVENTS_MV":
        (folder / f"{table}.csv").unlink()
    assert query(warehouse_of("mimic3", folder, tmp_path, with_outcomes=False), "FROM events") == events
