-- ICU stays with their patient and admission.
-- MIMIC-III shifts the birth date of those over 89, who then look 300 years old: they form one group, 90.
-- An organ donor's second admission repeats the death of the first.
INSERT INTO source_stays BY NAME
WITH admissions AS (
    SELECT
        *,
        CASE
            WHEN deathtime IS NOT NULL OR hospital_expire_flag = 1 THEN true
            WHEN dischtime IS NOT NULL THEN false
        END AS died
    FROM raw_admissions
)

SELECT
    subject_id AS patient_key,
    icustay_id::VARCHAR AS stay_id,
    subject_id::VARCHAR AS subject_id,
    hadm_id::VARCHAR AS admission_id,
    CASE WHEN dob::DATE <= intime::DATE THEN least(year(age(intime::DATE, dob::DATE)), 90) END AS age,
    upper(gender) AS gender,
    lower(dbsource) AS site,
    intime,
    outtime,
    deathtime AS death_time,
    died AS died_in_hospital,
    subject_id IN (SELECT subject_id FROM admissions WHERE died) AS died_in_any_admission,
    hadm_id IN (SELECT hadm_id FROM raw_prescriptions WHERE hadm_id IS NOT NULL) AS has_prescriptions,
    CASE
        WHEN regexp_matches(diagnosis, 'organ donor|donor account', 'i') THEN 'organ donor admission'
    END AS exclusion,
    true AS needs_heart_rate
FROM raw_icustays
JOIN admissions USING (subject_id, hadm_id)
JOIN raw_patients USING (subject_id);
