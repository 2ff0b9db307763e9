"""Who the patients are and what happens to them: the truth that every table is drawn from.

Outcomes come earlier, and short stays are rarer, than in MIMIC-III, so that 2,000 patients
give over a hundred sets matched on exact age, gender and charting system.
"""

import numpy as np
import polars as pl

from pipelines.synthetic.frames import chance, repeat, shifted, uniform

MAX_STAYS = 4
ICU_DEATH_SHARE = 0.11
WARD_DEATH_SHARE = 0.02
SEPSIS_SHARE = 0.11
# The other deaths come without the planted pair, which caps what any model can reach.
ANNOUNCED_DEATH_SHARE = 0.85
# Fixed by patient number, so that even a tiny file set has them.
OPEN_STAY_PATIENTS = [7, 507]
CHILD_EVERY = 150
HOURS_PER_YEAR = 365.25 * 24


def draw_stays(numbers: range, rng: np.random.Generator) -> pl.DataFrame:
    """One row per ICU stay of the numbered patients. Hours count from `intime`.

    `hours` and `end` are the length and the end of charting, which stops at death.
    """
    patients = _patients(numbers, rng)
    stays = repeat(patients, patients["stay_count"].to_numpy())
    return _episodes(_calendar(_outcomes(stays, rng), rng), rng)


def _patients(numbers: range, rng: np.random.Generator) -> pl.DataFrame:
    count = len(numbers)
    subject = np.asarray(numbers) + 1
    adult_age = np.clip(97 - rng.gamma(5.0, 6.0, count), 18.1, None)
    adult_age = np.where(rng.random(count) < 0.04, 92.0, adult_age)
    seconds = rng.integers(100 * 365 * 86400, size=count).astype("timedelta64[s]")
    return pl.DataFrame(
        {
            "SUBJECT_ID": subject,
            "patient": np.arange(count),
            "age": np.where(subject % CHILD_EVERY == 5, rng.uniform(1, 14, count), adult_age),
            "male": rng.random(count) < 0.56,
            "metavision": rng.random(count) < 0.42,
            "first_entry": np.datetime64("2100-01-01", "ms") + seconds,
            "stay_count": np.minimum(rng.geometric(0.78, count), MAX_STAYS),
        }
    )


def _outcomes(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    count = stays.height
    last = (stays["step"] == stays["stay_count"] - 1).to_numpy()
    is_open = last & np.isin(stays["SUBJECT_ID"].to_numpy(), OPEN_STAY_PATIENTS)
    may_die = last & ~is_open
    septic = rng.random(count) < SEPSIS_SHARE
    dies = may_die & (rng.random(count) < ICU_DEATH_SHARE * np.where(septic, 1.5, 1))
    onset = 12 + 88 * rng.beta(1.2, 2.6, count)
    hours = np.where(dies, 20 + rng.lognormal(np.log(32), 0.7, count), rng.lognormal(np.log(84), 0.65, count))
    hours = np.where(septic, np.maximum(hours, onset + rng.uniform(20, 60, count)), hours)
    return stays.with_columns(
        open=is_open,
        septic=septic,
        dies=dies,
        dies_on_ward=may_die & ~dies & (rng.random(count) < WARD_DEATH_SHARE),
        hours=hours,
        flare_hour=np.where(septic, onset, hours * rng.uniform(0.1, 1, count)),
    )


def _calendar(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Lay each patient's stays end to end. Some return to the ICU within one admission."""
    returns = (pl.col("step") > 0) & chance(stays, 0.25, rng)
    stays = stays.with_columns(
        new_admission=~returns,
        gap=pl.when(pl.col("step") == 0)
        .then(0.0)
        .when(returns)
        .then(uniform(stays, 30, 120, rng))
        .otherwise(uniform(stays, 1000, 12000, rng)),
    )
    elapsed = (pl.col("gap") + pl.col("hours")).cum_sum().over("SUBJECT_ID") - pl.col("hours")
    first_id = pl.col("SUBJECT_ID") * MAX_STAYS
    stays = stays.with_columns(
        HADM_ID=100_000 + first_id + pl.col("new_admission").cum_sum().over("SUBJECT_ID"),
        ICUSTAY_ID=200_000 + first_id + pl.col("step"),
        intime=shifted("first_entry", elapsed),
    )
    return stays.with_columns(end=shifted("intime", pl.col("hours"))).drop("step", "gap")


def _episodes(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Sizes and times of the departures from baseline. A size of 0 is no episode."""
    count = stays.height
    dies, septic = stays["dies"].to_numpy(), stays["septic"].to_numpy()
    announced = dies & (rng.random(count) < ANNOUNCED_DEATH_SHARE)
    # Inflammation without infection, and either half of the pair alone, are the look-alikes.
    sterile_flare = (rng.random(count) < 0.3) * rng.uniform(0.3, 0.9, count)
    lone_finding = np.where(announced, 1.0, rng.random(count))
    comfort = pl.col("dies") & chance(stays, 0.18, rng)
    return stays.with_columns(
        flare_size=np.where(septic, rng.uniform(0.75, 1.25, count), sterile_flare),
        flare_lead=rng.uniform(12, 20, count),
        decline_size=announced * rng.uniform(0.7, 1.2, count),
        decline_lead=rng.uniform(24, 30, count),
        lone_fast_heart=lone_finding < 0.22,
        lone_low_pressure=(lone_finding >= 0.22) & (lone_finding < 0.44),
        lone_hour=stays["hours"].to_numpy() * rng.random(count),
        do_not_resuscitate=rng.random(count) < np.where(dies, 0.3, 0.07),
        comfort_hour=pl.when(comfort).then(pl.col("hours") - uniform(stays, 1, 16, rng)),
    )
