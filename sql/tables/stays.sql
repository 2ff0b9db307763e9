-- A hospital's own stays. A death that the file places outside the admission is no death in hospital.
-- One that is filed under a stay counts for the patient's stays that overlap it, or in which it falls.
CREATE TEMP TABLE placed_stays AS
SELECT
    patient_key, stay_id, age, birth_date, gender, site, clock,
    coalesce(subject_id, stay_id) AS patient,
    coalesce(time_of(intime, origin, clock), origin) AS entry,
    time_of(outtime, origin, clock) AS exit,
    CASE WHEN outtime.is_dated THEN day_end_of(outtime, origin, clock) END AS exit_day_end,
    time_of(death_time, origin, clock) AS death,
    day_end_of(death_time, origin, clock) AS death_day_end,
    coalesce(
        truth(died_in_hospital),
        CASE WHEN death_time IS NOT NULL THEN true WHEN getvariable('no_time_is_survival') THEN false END
    ) AS died
FROM (
    SELECT stay_id, subject_id, age, birth_date, gender, site, intime, outtime, death_time, died_in_hospital
    FROM raw_stays
)
JOIN stay_clocks USING (stay_id);

CREATE TEMP TABLE deaths AS
SELECT DISTINCT ON (own.stay_id) own.stay_id, filed.death, filed.death_day_end
FROM placed_stays AS own
JOIN placed_stays AS filed USING (patient)
WHERE filed.died AND (
    own.stay_id = filed.stay_id OR getvariable('has_calendar') AND (
        (own.entry < filed.exit AND filed.entry < own.exit)
        OR (own.entry < coalesce(filed.death_day_end, filed.death) AND filed.death <= own.exit)
    )
)
ORDER BY own.stay_id, filed.death IS NULL, own.stay_id <> filed.stay_id, filed.death, filed.death_day_end;

INSERT INTO source_stays BY NAME
SELECT
    patient_key,
    stay_id,
    patient AS subject_id,
    CASE
        WHEN age.number IS NULL THEN age_at(entry + to_minutes(clock), birth_date)
        WHEN age.number >= 90 OR regexp_full_match(age.text, '> *89') THEN 90
        WHEN regexp_matches(age.text, '^< *[0-9]') THEN ceil(age.number) - 1
        ELSE floor(age.number)
    END AS age,
    gender_in(gender) AS gender,
    min(site) OVER (PARTITION BY lower(site)) AS site,
    entry AS intime,
    exit AS outtime,
    deaths.death AS death_time,
    deaths.stay_id IS NOT NULL OR died AS died_in_hospital
FROM placed_stays
LEFT JOIN deaths USING (stay_id);

CREATE TEMP TABLE end_days AS
SELECT stay_id, exit_day_end, deaths.death_day_end FROM placed_stays LEFT JOIN deaths USING (stay_id);
