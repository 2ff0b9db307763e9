-- ICU stays from a MEDS data set's codes. A stay ends at the first ICU discharge before the next admission.
-- Deaths often have only a date, so one on the day of hospital discharge is a death in hospital.
-- Without a hospital discharge, a death after the day of ICU exit may have been at home: that is unknown.
CREATE TEMP TABLE gathered AS
WITH entries AS (
    SELECT
        subject_id,
        time AS intime,
        row_number() OVER in_order AS number,
        lead(time, 1, TIMESTAMP 'infinity') OVER in_order AS next_intime
    FROM (SELECT DISTINCT subject_id, time FROM marks WHERE role = 'admission' AND time IS NOT NULL)
    WINDOW in_order AS (PARTITION BY subject_id ORDER BY time)
),

spans AS (
    SELECT
        subject_id, intime, number,
        min({time: time, day_end: if(is_dated, day_end, NULL)}) FILTER (
            role = 'discharge' AND if(is_dated, day_end, time) > intime AND time <= next_intime
        ) AS exit,
        min(time) FILTER (role = 'hospital_discharge' AND coalesce(day_end, time) > intime) AS hospital_outtime,
        min(time) FILTER (role = 'discharge_dead' AND coalesce(day_end, time) > intime) AS dead_outtime,
        min(time) FILTER (role = 'birth') AS birth,
        -- Of a date and a time on one day, the time says more.
        arg_min({time: time, day_end: day_end}, coalesce(day_end, time)) FILTER (role = 'death') AS death,
        bool_or(role = 'death') AS ever_dies,
        min(coalesce(text_value, string_split(code, '//')[-1])) FILTER (role = 'gender') AS gender
    FROM entries
    JOIN marks USING (subject_id)
    GROUP BY subject_id, intime, number
)

SELECT
    *,
    subject_id || '-' || number AS stay_id,
    CASE
        WHEN death.time::DATE <= greatest(hospital_outtime, exit.time)::DATE THEN true
        WHEN death IS NULL AND dead_outtime = hospital_outtime THEN true
        WHEN ever_dies AND death IS NULL THEN NULL
        WHEN hospital_outtime IS NOT NULL OR (death IS NULL AND exit IS NOT NULL) THEN false
    END AS died_in_hospital
FROM spans;

INSERT INTO source_stays BY NAME
SELECT
    subject_id AS patient_key,
    stay_id,
    subject_id::VARCHAR AS subject_id,
    age_at(intime, birth) AS age,
    gender_in(gender) AS gender,
    intime,
    exit.time AS outtime,
    died_in_hospital,
    CASE WHEN died_in_hospital THEN death.time END AS death_time
FROM gathered;

CREATE TEMP TABLE end_days AS
SELECT stay_id, exit.day_end AS exit_day_end, CASE WHEN died_in_hospital THEN death.day_end END AS death_day_end
FROM gathered;
