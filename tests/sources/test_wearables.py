import pickle
from pathlib import Path

import numpy as np
import pytest

from pipelines.errors import PaveError
from pipelines.sources.ppg_dalia import PpgDalia
from pipelines.sources.ppg_dalia_reader import read_subject
from pipelines.synthetic.wearables import (
    MHEALTH_PLANTED,
    PPG_DALIA_PLANTED,
    write_mhealth,
    write_ppg_dalia,
    write_python2_pickle,
)
from tests.mimic_files import query
from tests.warehouses import warehouse_of

SECONDS = "epoch({} - TIMESTAMP '2000-01-01')".format
TARGETS = f"SELECT {SECONDS('start_time')}, {SECONDS('end_time')}, value FROM targets"


def series(warehouse, variable):
    return query(warehouse, f"SELECT {SECONDS('time')}, value FROM events WHERE variable = ?", variable)


def informative(warehouse):
    """The variables whose value at a window's end follows its target."""
    strong = """
        SELECT variable FROM events JOIN targets ON events.stay_id = targets.stay_id AND time = end_time
        GROUP BY variable HAVING abs(corr(events.value, targets.value)) > 0.5 ORDER BY variable
    """
    return [variable for (variable,) in query(warehouse, strong)]


def write_log(folder, rows):
    np.savetxt(folder / "mHealth_subject3.log", rows, delimiter="\t", fmt="%g")
    return folder


def log_rows():
    """8.5 s: no activity for 2 s, walking for 3 s, then jumping."""
    rows = np.zeros((425, 24))
    rows[:, 0] = np.arange(425) // 50
    rows[:, 22] = np.resize([0.001, 0.004], 425)
    rows[100:250, 23], rows[250:, 23] = 4, 12
    return rows


def test_a_worked_log(tmp_path):
    warehouse = warehouse_of("mhealth", write_log(tmp_path, log_rows()), tmp_path)
    assert series(warehouse, "chest_acc_x_mean") == [*((second + 1, second) for second in range(8)), (8.5, 8)]
    assert series(warehouse, "forearm_mag_z_sd")[0] == (1, 0.0015)
    assert query(warehouse, TARGETS) == [(2, 4, 3), (6, 8, 11)]
    assert query(warehouse, "SELECT rule, rows FROM quality WHERE variable = 'activity windows'") == [
        ("kept", 2),
        ("no single target", 2),
        ("runs past the end of the recording", 1),
    ]


def test_scoring_needs_no_activity(tmp_path):
    write_log(tmp_path, log_rows()[:, :23])
    assert len(series(warehouse_of("mhealth", tmp_path, tmp_path, with_outcomes=False), "ecg_1_sd")) == 9
    with pytest.raises(PaveError, match=r"subject3\.log has 23 columns"):
        warehouse_of("mhealth", tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("0 " * 23 + "13", "row 1: the activity is 13"),
        ("0 " * 23 + "1\n0 0", "not rows of numbers.*24 to 2"),
        ("0 " * 22 + "x 1", "not rows of numbers.*'x'"),
    ],
    ids=["empty", "activity", "cut off", "text"],
)
def test_a_bad_log_is_named(tmp_path, text, cause):
    (tmp_path / "mHealth_subject3.log").write_text(text)
    with pytest.raises(PaveError, match=f"subject3.log.*{cause}"):
        warehouse_of("mhealth", tmp_path, tmp_path)


def test_the_real_sample(open_data, tmp_path):
    warehouse = warehouse_of("mhealth", open_data / "mhealth-sample", tmp_path)
    assert query(warehouse, "FROM source_tables") == [("recordings", 2 * 36, 2 * 36)]
    assert query(warehouse, "SELECT count(*) FROM events") == [(2 * 23 * 2,)]
    lines = (open_data / "mhealth-sample" / "mHealth_subject1.log").read_text().splitlines()
    mean = sum(float(line.split()[14]) for line in lines) / 36
    assert series(warehouse, "forearm_acc_x_mean")[0] == (0.72, pytest.approx(mean, abs=1e-5))


def test_only_the_planted_sensor_carries_the_activity(tmp_path):
    write_mhealth(tmp_path / "data", subjects=2, seconds=96)
    warehouse = warehouse_of("mhealth", tmp_path / "data", tmp_path)
    assert informative(warehouse) == [f"{MHEALTH_PLANTED}_mean", f"{MHEALTH_PLANTED}_sd"]
    assert query(warehouse, "SELECT count(DISTINCT value), count(DISTINCT stay_id) FROM targets") == [(12, 2)]


def test_only_the_pulse_wave_and_the_hidden_ecg_carry_the_heart_rate(tmp_path):
    write_ppg_dalia(tmp_path / "data", subjects=2, seconds=200)
    warehouse = warehouse_of("ppg_dalia", tmp_path / "data", tmp_path)
    task = PpgDalia(kind="ppg_dalia", path=tmp_path).window_tasks()["heart_rate"]
    assert query(warehouse, "SELECT variable FROM variables WHERE variable LIKE '%ecg%'") == [
        (variable,) for variable in task.hidden_variables
    ]
    assert set(informative(warehouse)) - set(task.hidden_variables) == {f"{PPG_DALIA_PLANTED}_rate"}


@pytest.mark.parametrize("write", [write_mhealth, write_ppg_dalia])
def test_generated_files_are_seeded_marked_and_replace_no_real_ones(tmp_path, write):
    def files(seed):
        write(tmp_path, subjects=1, seconds=72, seed=seed)
        return [path.read_bytes() for path in tmp_path.rglob("*1.*")]

    assert files(0) == files(0) != files(1)
    (tmp_path / "SYNTHETIC.txt").unlink()
    with pytest.raises(PaveError, match="may be real data"):
        files(0)


def subject(seconds=20):
    """A pulse of 72 a minute for 12 s, and of 120 after that."""
    time = np.arange(seconds * 64) / 64
    pulse = np.sin(2 * np.pi * np.where(time < 12, 1.2, 2) * time)
    wrist = {"BVP": pulse[:, None], "ACC": np.ones((seconds * 32, 3))}
    wrist |= {name: np.full((seconds * 4, 1), 33.25) for name in ("EDA", "TEMP")}
    chest = {"ACC": np.asfortranarray(np.tile([1.0, 2, 3], (seconds * 700, 1)))}
    chest |= {name: np.zeros((seconds * 700, 1), ">f4") for name in ("ECG", "Resp")}
    return {
        "signal": {"wrist": wrist, "chest": chest},
        "label": np.array([72, 72, 72, 84, np.nan, 108, 120]),
        "questionnaire": {"AGE": 34, "Gender": " m"},
    }


def test_a_worked_subject(tmp_path):
    write_python2_pickle(tmp_path / "S4.pkl", subject())
    warehouse = warehouse_of("ppg_dalia", tmp_path, tmp_path)
    assert query(warehouse, "SELECT subject_id, age, gender FROM stays") == [("S4", 34, "M")]
    assert query(warehouse, TARGETS) == [
        (0, 8, 72),
        (2, 10, 72),
        (4, 12, 72),
        (6, 14, 84),
        (10, 18, 108),
        (12, 20, 120),
    ]
    rates = dict(series(warehouse, "wrist_bvp_rate"))
    # The rate at 12 s knows nothing of the faster pulse that follows.
    assert (min(rates), rates[12], rates[20]) == (8, 72, 120)
    assert series(warehouse, "chest_acc_y_mean") == [(second, 2) for second in range(2, 21, 2)]
    assert series(warehouse, "wrist_acc_rate") == []


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol_gives_the_same(tmp_path, protocol):
    write_python2_pickle(tmp_path / "S1.pkl", subject())
    resaved = subject() | {"questionnaire": {"AGE": np.int64(34)}, "rpeaks": np.empty(0)}
    (tmp_path / "S2.pkl").write_bytes(pickle.dumps(resaved, protocol))
    first, second = (read_subject(tmp_path / name, True) for name in ("S1.pkl", "S2.pkl"))
    np.testing.assert_equal([second.age, second.series, second.targets], [34, first.series, first.targets])


def test_scoring_needs_no_label_and_no_ecg(tmp_path):
    contents = subject()
    del contents["label"], contents["signal"]["chest"]["ECG"]
    write_python2_pickle(tmp_path / "S1.pkl", contents)
    assert (
        len(series(warehouse_of("ppg_dalia", tmp_path, tmp_path, with_outcomes=False), "wrist_bvp_sd")) == 10
    )


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_runs_no_code(tmp_path):
    (tmp_path / "S1.pkl").write_bytes(pickle.dumps(subject() | {"extra": Touches(tmp_path / "ran")}))
    with pytest.raises(PaveError, match=r"S1\.pkl is refused: it asks for 'pathlib"):
        read_subject(tmp_path / "S1.pkl", True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"label": np.array([{}, 1])}, "is refused: it asks for an array of type object"),
        ({"label": None}, "no array of numbers under label"),
        ({"label": np.ones((7, 2))}, r"label has the shape \(7, 2\)"),
        ({"label": np.ones(70)}, "lasts 20 s but label lasts 146 s"),
        ({"signal": []}, "no array of numbers under signal.wrist.BVP"),
    ],
)
def test_a_bad_pickle_is_named(tmp_path, changes, cause):
    (tmp_path / "S1.pkl").write_bytes(pickle.dumps(subject() | changes))
    with pytest.raises(PaveError, match=f"S1.pkl.*{cause}"):
        read_subject(tmp_path / "S1.pkl", True)


def test_a_cut_off_pickle_is_named(tmp_path):
    (tmp_path / "S1.pkl").write_bytes(pickle.dumps(subject())[:5000])
    with pytest.raises(PaveError, match=r"S1\.pkl is cut off"):
        read_subject(tmp_path / "S1.pkl", True)
