-- ICU stays with their patient and admission. Ages over 89 are hidden: those patients form one group, 90.
-- An organ donor's second admission repeats the death of the first.
INSERT INTO source_stays BY NAME
WITH admissions AS (
    SELECT
        own.subject_id,
        own.hadm_id,
        own.is_organ_donor,
        coalesce(own.deathtime, min(other.deathtime)) AS deathtime,
        CASE
            WHEN bool_or(other.deathtime IS NOT NULL OR other.hospital_expire_flag = 1) THEN true
            WHEN own.dischtime IS NOT NULL THEN false
        END AS died
    FROM mimic_admissions AS own
    JOIN filings USING (hadm_id)
    JOIN mimic_admissions AS other ON filed_under = other.hadm_id
    GROUP BY own.subject_id, own.hadm_id, own.is_organ_donor, own.deathtime, own.dischtime
)

SELECT
    subject_id AS patient_key,
    stay_id::VARCHAR AS stay_id,
    subject_id::VARCHAR AS subject_id,
    hadm_id::VARCHAR AS admission_id,
    CASE WHEN age >= 0 THEN least(age, 90) END AS age,
    upper(gender) AS gender,
    site,
    intime,
    outtime,
    deathtime AS death_time,
    died AS died_in_hospital,
    subject_id IN (SELECT subject_id FROM admissions WHERE died) AS died_in_any_admission,
    hadm_id IN (SELECT hadm_id FROM filings WHERE filed_under IN (SELECT hadm_id FROM mimic_orders))
        AS has_prescriptions,
    CASE WHEN is_organ_donor THEN 'organ donor admission' END AS exclusion,
    true AS needs_heart_rate
FROM mimic_stays
LEFT JOIN admissions USING (subject_id, hadm_id);
