-- MIMIC-III's tables in the form that the other files here share with MIMIC-IV.

-- The birth date of those over 89 is shifted, so that they look 300 years old.
CREATE TEMP VIEW mimic_stays AS
SELECT
    subject_id, hadm_id, gender, intime, outtime,
    icustay_id AS stay_id,
    CASE WHEN dob::DATE <= intime::DATE THEN year(age(intime::DATE, dob::DATE)) END AS age,
    lower(dbsource) AS site
FROM raw_icustays
JOIN raw_patients USING (subject_id);

CREATE TEMP VIEW mimic_admissions AS
SELECT *, regexp_matches(diagnosis, 'organ donor|donor account', 'i') AS is_organ_donor FROM raw_admissions;

CREATE TEMP VIEW mimic_charts AS FROM raw_chartevents;

CREATE TEMP VIEW mimic_labs AS SELECT *, NULL::TIMESTAMP AS storetime FROM raw_labevents;

CREATE TEMP VIEW mimic_cultures AS
SELECT *, NULL::VARCHAR AS test_name, NULL::VARCHAR AS comments FROM raw_microbiologyevents;

CREATE TEMP VIEW mimic_doses AS FROM raw_inputevents_mv;

CREATE TEMP VIEW mimic_orders AS
SELECT hadm_id, startdate AS time, false AS timed, drug, route, enddate < startdate AS is_voided
FROM raw_prescriptions;
