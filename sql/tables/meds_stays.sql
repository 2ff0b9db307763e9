-- ICU stays from a MEDS data set's codes. A stay ends at the first ICU discharge before the next admission.
-- Deaths often have only a date, so one on the day of hospital discharge is a death in hospital.
-- Without a hospital discharge, a death after the day of ICU exit may have been at home: that is unknown.
INSERT INTO source_stays BY NAME
WITH entries AS (
    SELECT
        subject_id,
        time AS intime,
        row_number() OVER in_order AS number,
        lead(time, 1, TIMESTAMP 'infinity') OVER in_order AS next_intime
    FROM (SELECT DISTINCT subject_id, time FROM marks WHERE role = 'admission' AND time IS NOT NULL)
    WINDOW in_order AS (PARTITION BY subject_id ORDER BY time)
),

gathered AS (
    SELECT
        subject_id, intime, number,
        min(time) FILTER (role = 'discharge' AND time > intime AND time <= next_intime) AS outtime,
        min(time) FILTER (role = 'hospital_discharge' AND time > intime) AS hospital_outtime,
        min(time) FILTER (role = 'birth') AS birth,
        min(time) FILTER (role = 'death') AS death,
        min(coalesce(value.text, string_split(code, '//')[-1])) FILTER (role = 'gender') AS gender
    FROM entries
    JOIN marks USING (subject_id)
    GROUP BY subject_id, intime, number
)

SELECT
    subject_id AS patient_key,
    subject_id || '-' || number AS stay_id,
    subject_id::VARCHAR AS subject_id,
    age_at(intime, birth) AS age,
    gender_in(gender) AS gender,
    intime,
    outtime,
    CASE
        WHEN death::DATE <= greatest(hospital_outtime, outtime)::DATE THEN true
        WHEN hospital_outtime IS NOT NULL OR (death IS NULL AND outtime IS NOT NULL) THEN false
    END AS died_in_hospital,
    CASE WHEN died_in_hospital THEN death END AS death_time
FROM gathered;
