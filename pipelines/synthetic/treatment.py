"""MICROBIOLOGYEVENTS, PRESCRIPTIONS and INPUTEVENTS_MV.

Sepsis brings a culture and antibiotics together. Other stays get one or the other, a screening
swab or an eye ointment, none of which is a suspicion of infection.
"""

import numpy as np
import polars as pl

from pipelines.synthetic import items
from pipelines.synthetic.frames import chance, choose, repeat, shifted, some, uniform

BROAD_SPECTRUM = ["Piperacillin-Tazobactam", "CeftriaXONE", "CefePIME", "Meropenem"]
ROUTINE_DRUGS = ["Acetaminophen", "Docusate Sodium", "Furosemide", "Metoprolol", "Pantoprazole"]
DOSE_INTERVAL_HOURS = 8


def treatment_tables(stays: pl.DataFrame, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    stays = stays.with_columns(
        cultured=pl.col("septic") | chance(stays, 0.25, rng),
        # A few admissions have no pharmacy record at all, as in MIMIC-III.
        has_orders=pl.col("HADM_ID") % 53 != 0,
    )
    courses = _drug_courses(stays, rng)
    return {
        "MICROBIOLOGYEVENTS": _cultures(stays, rng),
        "PRESCRIPTIONS": _orders(courses.filter("has_orders")),
        "INPUTEVENTS_MV": _doses(courses.filter("metavision"), rng),
    }


def _cultures(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    def specimens(frame: pl.DataFrame, name: str, hour: pl.Expr) -> pl.DataFrame:
        return frame.with_columns(
            SPEC_TYPE_DESC=pl.lit(name),
            SPEC_ITEMID=items.SPECIMENS[name],
            taken=shifted("intime", hour),
        )

    cultured, flare = stays.filter("cultured"), pl.col("flare_hour")
    cultures = pl.concat(
        [
            specimens(cultured, "BLOOD CULTURE", flare),
            specimens(some(cultured, 0.5, rng), "URINE", flare),
            specimens(some(stays, 0.5, rng), "MRSA SCREEN", pl.lit(1.0)),
        ]
    ).sort("ICUSTAY_ID", "taken", maintain_order=True)
    grows = pl.col("septic") & (pl.col("SPEC_TYPE_DESC") != "MRSA SCREEN") & chance(cultures, 0.4, rng)
    organism = pl.when(grows).then(choose(list(items.ORGANISMS), cultures.height, rng))
    return cultures.with_columns(
        CHARTDATE=pl.col("taken").dt.truncate("1d"),
        CHARTTIME=pl.when(chance(cultures, 0.92, rng)).then("taken"),
        ORG_NAME=organism,
        ORG_ITEMID=organism.replace_strict(items.ORGANISMS, default=None, return_dtype=pl.Int64),
        ISOLATE_NUM=pl.when(grows).then(1),
    )


def _drug_courses(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    def courses(frame: pl.DataFrame, drugs: list[str], route: str, start: pl.Expr) -> pl.DataFrame:
        return frame.with_columns(
            DRUG=choose(drugs, frame.height, rng),
            ROUTE=pl.lit(route),
            start_hour=start,
            stop_hour=pl.min_horizontal(start + uniform(frame, 24, 168, rng), "hours"),
        )

    septic = stays.filter("septic")
    never_cultured = stays.filter(~pl.col("cultured").any().over("HADM_ID"))
    after_culture = pl.col("flare_hour") + uniform(septic, 0.2, 1.5, rng)
    routine = repeat(stays, 2 + rng.poisson(stays["hours"].to_numpy() / 8)).drop("step")
    at_entry = pl.lit(0.5).clip(upper_bound=pl.col("hours"))
    return pl.concat(
        [
            courses(septic, ["Vancomycin"], "IV", after_culture),
            courses(septic, BROAD_SPECTRUM, "IV", after_culture),
            courses(some(never_cultured, 0.2, rng), ["CefazoLIN"], "IV", at_entry),
            courses(some(stays, 0.04, rng), ["Acyclovir"], "IV", at_entry),
            courses(some(stays, 0.04, rng), ["Erythromycin 0.5% Ophth Oint"], "OU", at_entry),
            courses(stays, ["NaCl 0.9%"], "IV", at_entry),
            courses(routine, ROUTINE_DRUGS, "PO", pl.col("hours") * uniform(routine, 0, 0.9, rng)),
        ]
    ).sort("ICUSTAY_ID", "start_hour", maintain_order=True)


def _orders(courses: pl.DataFrame) -> pl.DataFrame:
    return courses.with_columns(
        STARTDATE=shifted("intime", pl.col("start_hour")).dt.truncate("1d"),
        ENDDATE=shifted("intime", pl.col("stop_hour")).dt.truncate("1d"),
        DRUG_TYPE=pl.lit("MAIN"),
        DRUG_NAME_POE="DRUG",
        DRUG_NAME_GENERIC="DRUG",
        DOSE_VAL_RX=pl.lit("1"),
        DOSE_UNIT_RX=pl.lit("dose"),
    )


def _doses(courses: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    infused = courses.filter(pl.col("ROUTE") == "IV")
    duration = (infused["stop_hour"] - infused["start_hour"]).to_numpy()
    doses = repeat(infused, duration // DOSE_INTERVAL_HOURS + 1)
    hour = pl.col("start_hour") + pl.col("step") * DOSE_INTERVAL_HOURS
    itemids = {drug: item.itemid for drug, item in items.INFUSED.items()}
    fluid = pl.col("DRUG") == "NaCl 0.9%"
    rewritten = chance(doses, 0.04, rng)
    order = pl.Series(rng.integers(1, 10_000_000, doses.height))
    return doses.with_columns(
        STARTTIME=shifted("intime", hour),
        ENDTIME=shifted("intime", hour + 0.02),
        STORETIME=shifted("intime", hour + uniform(doses, 0, 1, rng)),
        ITEMID=pl.col("DRUG").replace_strict(itemids, return_dtype=pl.Int64),
        AMOUNT=pl.when(fluid).then(500).otherwise(1),
        AMOUNTUOM=pl.when(fluid).then(pl.lit("ml")).otherwise(pl.lit("dose")),
        ORDERID=order,
        LINKORDERID=order,
        ORDERCATEGORYNAME=pl.when(fluid)
        .then(pl.lit("03-IV Fluid Bolus"))
        .otherwise(pl.lit("08-Antibiotics (IV)")),
        ORDERCOMPONENTTYPEDESCRIPTION=pl.lit("Main order parameter"),
        CANCELREASON=rewritten.cast(pl.Int8),
        STATUSDESCRIPTION=pl.when(rewritten).then(pl.lit("Rewritten")).otherwise(pl.lit("FinishedRunning")),
    )
