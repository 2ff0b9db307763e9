"""A ward of invented stays, as a hospital's tables or as MEDS. Stay n is on day n, from 08:00 to 22:00 the next day."""

import random
from datetime import datetime, timedelta

import polars as pl

from pipelines.files import read_table
from tests.own_tables import warehouse_of
from tests.studies import pave

COHORT = "sepsis-at6h"
MODEL = ("--cohort", COHORT, "--model", "lr")
SOURCES = {
    "tables": "outcomes.tasks.sepsis = {}\n",
    "meds": 'outcomes.sepsis = ["SEPSIS"]\n',
}


def at(stay, hour):
    """Hours count from the midnight before entry."""
    return datetime(2031, 5, 1) + timedelta(days=stay, hours=hour)


def day(stay, later=0):
    return at(stay, 24 * later).date()


class Ward:
    """Every third stay has sepsis at 20:00 on its second day. Heart rates are noise."""

    def __init__(self, count=36, seed=0):
        numbers = random.Random(seed)
        self.numbers, self.cases = range(count), range(0, count, 3)
        self.stays = [
            {"stay_id": f"s{n}", "subject_id": f"p{n}", "intime": at(n, 8), "outtime": at(n, 46)}
            | {"age": numbers.randrange(30, 85), "gender": numbers.choice("FM")}
            for n in self.numbers
        ]
        self.events, self.outcomes = [], [{"stay_id": f"s{n}", "onset": at(n, 44)} for n in self.cases]
        for n in self.numbers:
            for hour in (9, 11, 13, 18, 30, 40):
                self.add(n, at(n, hour), "heart_rate", numbers.randrange(55, 125))

    def add(self, stay, time, variable, value=None, **more):
        self.events.append(
            {"stay_id": f"s{stay}", "time": time, "variable": variable, "value": value, **more}
        )
        return self

    def only(self, *numbers):
        kept = {f"s{n}" for n in numbers}
        for name in ("stays", "events", "outcomes"):
            setattr(self, name, [row for row in getattr(self, name) if row["stay_id"] in kept])
        return self

    def table(self, name):
        """With every cell as text."""
        rows = getattr(self, name)
        names = dict.fromkeys(column for row in rows for column in row) or ["stay_id", "onset"]
        cells = {c: [None if row.get(c) is None else str(row[c]) for row in rows] for c in names}
        return pl.DataFrame(cells, dict.fromkeys(names, pl.String))

    def write(self, folder, kind="tables"):
        folder.mkdir(parents=True, exist_ok=True)
        if kind == "meds":
            return self._write_meds(folder)
        for name in ("stays", "events", "outcomes"):
            self.table(name).write_csv(folder / f"{name}.csv")
        return folder

    def _write_meds(self, folder):
        rows = [(row["stay_id"], row["time"], row["variable"], row["value"]) for row in self.events]
        rows += [(row["stay_id"], row["onset"], "SEPSIS", None) for row in self.outcomes]
        for row in self.stays:
            marks = {
                "ICU_ADMISSION": row["intime"],
                "ICU_DISCHARGE": row["outtime"],
                "MEDS_BIRTH": datetime(row["intime"].year - row["age"], 1, 1),
                f"GENDER//{row['gender']}": None,
            } | ({"MEDS_DEATH": row["death_time"]} if row.get("death_time") else {})
            rows += [(row["stay_id"], time, code, None) for code, time in marks.items()]
        typed = [
            (int(s[1:]), t and datetime.fromisoformat(str(t)), code, value) for s, t, code, value in rows
        ]
        schema = {"subject_id": pl.Int64, "time": pl.Datetime, "code": pl.String, "numeric_value": pl.Float32}
        (folder / "data").mkdir(exist_ok=True)
        pl.DataFrame(typed, schema, orient="row").write_parquet(folder / "data" / "0.parquet")
        return folder

    def warehouse(self, folder, settings="", kind="tables"):
        return warehouse_of(self.write(folder, kind), kind, SOURCES[kind] + settings)

    def study(self, folder, source="", more="", kind="tables", cohort=COHORT):
        self.write(folder / "files", kind)
        (folder / "pave.toml").write_text(
            f'cohorts = ["{cohort}"]\nmodels = ["lr"]\ntraining.folds = 3\n{more}\n'
            "evaluation = { bootstrap = 20, shapley_samples = 3 }\n"
            f'[source]\nkind = "{kind}"\npath = "files"\n{SOURCES[kind]}{source}',
            encoding="utf-8",
        )
        return folder


def run(study, until="streams"):
    result = pave("run", study, "--until", until)
    assert result.code == 0, result.err
    return result


def samples_of(study, cohort=COHORT):
    return read_table(study / "cohorts" / cohort / "samples.parquet")


def inputs_of(study, cohort=COHORT):
    events = read_table(study / "cohorts" / cohort / "events.parquet")
    return samples_of(study, cohort).join(events, on="sample_id").sort("stay_id", "time", "variable")
