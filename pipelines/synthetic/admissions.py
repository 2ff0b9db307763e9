"""PATIENTS, ADMISSIONS, ICUSTAYS and DIAGNOSES_ICD."""

import numpy as np
import polars as pl

from pipelines.synthetic.frames import STAY_KEYS, chance, choose, repeat, shifted, uniform
from pipelines.synthetic.population import HOURS_PER_YEAR

CARE_UNITS = ["MICU", "MICU", "SICU", "CCU", "CSRU", "TSICU"]
COMPLAINTS = ["CHEST PAIN", "STROKE", "GI BLEED", "FALL, HEAD INJURY", "HEART FAILURE"]
CHRONIC_CODES = ["4019", "4280", "42731", "41401", "25000", "2724", "53081", "2859", "V5861"]
SEPSIS_CODE = "99591"


def administrative_tables(stays: pl.DataFrame, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    admissions = _admissions(stays, rng)
    return {
        "PATIENTS": _patients(admissions),
        "ADMISSIONS": admissions,
        "ICUSTAYS": _icu_stays(stays, rng),
        "DIAGNOSES_ICD": _diagnoses(admissions, rng),
    }


def _admissions(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    admissions = stays.group_by("HADM_ID", maintain_order=True).agg(
        pl.col("SUBJECT_ID", "age", "male", "intime").first(),
        pl.col("end", "dies", "dies_on_ward").last(),
        pl.col("septic").any(),
    )
    count = admissions.height
    died = pl.col("dies") | pl.col("dies_on_ward")
    ward_hours = pl.when("dies").then(0.0).otherwise(uniform(admissions, 12, 240, rng))
    discharge = shifted("end", ward_hours)
    return admissions.with_columns(
        ADMITTIME=shifted("intime", -uniform(admissions, 2, 20, rng)),
        DISCHTIME=discharge,
        DEATHTIME=pl.when(died).then(discharge),
        ADMISSION_TYPE=choose(["EMERGENCY"] * 5 + ["ELECTIVE", "URGENT"], count, rng),
        ADMISSION_LOCATION=choose(["EMERGENCY ROOM ADMIT", "PHYS REFERRAL/NORMAL DELI"], count, rng),
        DISCHARGE_LOCATION=pl.when(died)
        .then(pl.lit("DEAD/EXPIRED"))
        .otherwise(choose(["HOME", "HOME HEALTH CARE", "SNF"], count, rng)),
        INSURANCE=choose(["Medicare", "Private", "Medicaid"], count, rng),
        ETHNICITY=pl.lit("UNKNOWN/NOT SPECIFIED"),
        DIAGNOSIS=choose(COMPLAINTS, count, rng),
        HOSPITAL_EXPIRE_FLAG=died.cast(pl.Int8),
        HAS_CHARTEVENTS_DATA=1,
    )


def _patients(admissions: pl.DataFrame) -> pl.DataFrame:
    patients = admissions.group_by("SUBJECT_ID", maintain_order=True).agg(
        pl.col("age", "male", "ADMITTIME").first(), pl.col("DEATHTIME").last()
    )
    # MIMIC-III hides ages over 89 by moving the birth 300 years before the first admission.
    apparent_age = pl.when(pl.col("age") >= 90).then(300.0).otherwise("age")
    death_date = pl.col("DEATHTIME").dt.truncate("1d")
    return patients.with_columns(
        GENDER=pl.when("male").then(pl.lit("M")).otherwise(pl.lit("F")),
        DOB=shifted("ADMITTIME", -apparent_age * HOURS_PER_YEAR).dt.truncate("1d"),
        DOD=death_date,
        DOD_HOSP=death_date,
        EXPIRE_FLAG=death_date.is_not_null().cast(pl.Int8),
    )


def _icu_stays(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    # The bed is often released some time after a death.
    delay = (pl.col("dies") & chance(stays, 0.7, rng)) * uniform(stays, 0, 4, rng)
    outtime = pl.when(~pl.col("open")).then(shifted("end", delay))
    unit = choose(CARE_UNITS, stays.height, rng)
    ward = pl.Series(rng.integers(7, 58, stays.height))
    return stays.select(
        *STAY_KEYS,
        DBSOURCE=pl.when("metavision").then(pl.lit("metavision")).otherwise(pl.lit("carevue")),
        FIRST_CAREUNIT=unit,
        LAST_CAREUNIT=unit,
        FIRST_WARDID=ward,
        LAST_WARDID=ward,
        INTIME="intime",
        OUTTIME=outtime,
        LOS=((outtime - pl.col("intime")).dt.total_seconds() / 86400).round(4),
    )


def _diagnoses(admissions: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    codes = repeat(admissions, rng.integers(2, 12, admissions.height))
    codes = codes.with_columns(
        ICD9_CODE=pl.when(pl.col("septic") & (pl.col("step") == 0))
        .then(pl.lit(SEPSIS_CODE))
        .otherwise(choose(CHRONIC_CODES, codes.height, rng))
    ).unique(["HADM_ID", "ICD9_CODE"], keep="first", maintain_order=True)
    return codes.with_columns(SEQ_NUM=pl.col("step").cum_count().over("HADM_ID"))
