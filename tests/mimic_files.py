"""Write hand-sized MIMIC-III folders.

    files = MimicFiles()
    stay = files.stay(hours=48, death=47).chart(3, HEART_RATE, 120).lab(2, WBC, 15)
    folder = files.write(tmp_path / "mimic")

Times are hours after the stay's own ICU entry, which is 08:00 unless `entry` moves it.
"""

import csv
import gzip
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipelines.concepts import load_concepts
from pipelines.database import connect
from pipelines.sources.mimic3 import Mimic3
from pipelines.warehouse.build import build_warehouse

START = datetime(2150, 3, 10, 8)
SECOND = 1 / 3600

HEART_RATE, SYSTOLIC, MEAN_BP, RESPIRATORY_RATE = 220045, 220179, 220181, 220210
CELSIUS, FAHRENHEIT, FINGERSTICK, CODE_STATUS = 223762, 223761, 225664, 223758
WBC, BANDS, PACO2, SPECIMEN, GLUCOSE, CREATININE, PLATELETS = 51301, 51144, 50818, 50800, 50931, 50912, 51265
VANCOMYCIN, FLUCONAZOLE = 225798, 225869

HEADERS = {
    "PATIENTS": "subject_id gender dob",
    "ADMISSIONS": "subject_id hadm_id dischtime deathtime diagnosis hospital_expire_flag",
    "ICUSTAYS": "subject_id hadm_id icustay_id dbsource intime outtime",
    "PRESCRIPTIONS": "subject_id hadm_id startdate drug route",
    "MICROBIOLOGYEVENTS": "subject_id hadm_id chartdate charttime spec_type_desc",
    "INPUTEVENTS_MV": "subject_id hadm_id starttime itemid statusdescription",
    "LABEVENTS": "subject_id itemid charttime value valuenum",
    "CHARTEVENTS": "subject_id itemid charttime value valuenum error",
}


def midnight(time):
    return time.replace(hour=0, minute=0, second=0)


@dataclass
class Stay:
    files: "MimicFiles"
    subject: int
    admission: int
    number: int
    intime: datetime

    @property
    def stay_id(self):
        return str(self.number)

    @property
    def subject_id(self):
        return str(self.subject)

    def at(self, hour):
        return None if hour is None else self.intime + timedelta(seconds=round(hour * 3600))

    def chart(self, hour, item, value, error=None):
        return self._add("CHARTEVENTS", item, self.at(hour), value, _number(value), error)

    def lab(self, hour, item, value):
        return self._add("LABEVENTS", item, self.at(hour), value, _number(value))

    def culture(self, hour, specimen="BLOOD CULTURE", timed=True):
        time = self.at(hour)
        return self._add(
            "MICROBIOLOGYEVENTS", self.admission, midnight(time), time if timed else None, specimen
        )

    def order(self, hour, drug="Vancomycin", route="IV"):
        """A prescription, which keeps only the date."""
        return self._add("PRESCRIPTIONS", self.admission, midnight(self.at(hour)), drug, route)

    def dose(self, hour, item=VANCOMYCIN, status="FinishedRunning"):
        return self._add("INPUTEVENTS_MV", self.admission, self.at(hour), item, status)

    def _add(self, table, *cells):
        self.files.rows[table].append([self.subject, *cells])
        return self


def _number(value):
    return None if isinstance(value, str) else value


class MimicFiles:
    def __init__(self):
        self.rows = {table: [] for table in HEADERS}

    def stay(
        self,
        *,
        entry=0,
        hours=48,
        age=60,
        born=None,
        gender="F",
        site="metavision",
        death=None,
        died=False,
        discharged=True,
        diagnosis="PNEUMONIA",
        heart_rate=80,
        prescriptions=True,
        patient_of=None,
        admission_of=None,
        in_icu=True,
    ):
        """Add a stay that begins `entry` hours after START, with one heart rate and one prescription.

        `hours=None` leaves it open, `died` is a death with no time, `in_icu=False` adds no stay.
        `patient_of` or `admission_of` is an earlier Stay whose patient or admission this one shares.
        """
        serial = sum(len(self.rows[table]) for table in ("ADMISSIONS", "ICUSTAYS")) + 1
        earlier = admission_of or patient_of
        stay = Stay(
            self,
            subject=earlier.subject if earlier else serial,
            admission=admission_of.admission if admission_of else 100_000 + serial,
            number=200_000 + serial,
            intime=START + timedelta(hours=entry),
        )
        if not earlier:
            stay._add("PATIENTS", gender, born or datetime(stay.intime.year - age, 1, 1))
        if not admission_of:
            discharge = stay.at(death if death is not None else (hours or 0) + 240) if discharged else None
            flag = int(died or death is not None)
            stay._add("ADMISSIONS", stay.admission, discharge, stay.at(death), diagnosis, flag)
            if prescriptions:
                stay.order(0, "Heparin", "SC")
        if in_icu:
            stay._add("ICUSTAYS", stay.admission, stay.number, site, stay.intime, stay.at(hours))
            if heart_rate:
                stay.chart(0, HEART_RATE, heart_rate)
        return stay

    def write(self, folder, *, full_release=False, shuffle=None):
        """Write the demo's form, or the full release's: gzipped, with upper-case quoted headers."""
        folder.mkdir(parents=True, exist_ok=True)
        for table, rows in self.rows.items():
            opener, suffix = (gzip.open, "csv.gz") if full_release else (open, "csv")
            header = HEADERS[table].upper() if full_release else HEADERS[table]
            with opener(folder / f"{table}.{suffix}", "wt", newline="") as file:
                quoting = csv.QUOTE_ALL if full_release else csv.QUOTE_MINIMAL
                csv.writer(file, quoting=quoting, lineterminator="\n").writerow(header.split())
                ordered = rows if shuffle is None else random.Random(shuffle).sample(rows, len(rows))
                csv.writer(file, lineterminator="\n").writerows(ordered)
        return folder


def warehouse_from(folder, target=None, concepts=None):
    target = target or folder.parent / f"{folder.name}.duckdb"
    build_warehouse(Mimic3(kind="mimic3", path=folder), target, load_concepts(concepts))
    return target


def query(warehouse, sql, *parameters):
    with connect(warehouse) as connection:
        return connection.sql(sql, params=parameters).fetchall()
