-- MIMIC-IV's tables in the form that the other files here share with MIMIC-III.

CREATE TEMP VIEW mimic_stays AS
SELECT
    subject_id, hadm_id, stay_id, gender, intime, outtime,
    anchor_age + year(intime) - anchor_year AS age,
    'metavision' AS site
FROM raw_icustays
JOIN raw_patients USING (subject_id);

-- No column names an organ donor, but only a donor is admitted again after a death.
CREATE TEMP VIEW mimic_admissions AS
SELECT
    *,
    admittime > min(admittime) FILTER (deathtime IS NOT NULL) OVER (PARTITION BY subject_id)
    AND (deathtime IS NOT NULL OR hospital_expire_flag = 1) AS is_organ_donor
FROM raw_admissions;

CREATE TEMP VIEW mimic_charts AS SELECT *, NULL::BIGINT AS error FROM raw_chartevents;

-- A result that is text is often masked as '___' or left empty, and then stands at the start of the comment.
CREATE TEMP VIEW mimic_labs AS
SELECT * EXCLUDE (comments) REPLACE (
    CASE
        WHEN value != '___' THEN value
        WHEN valuenum IS NULL AND regexp_matches(comments, '^(<|>|less than|greater than|art\.?$)', 'i') THEN comments
    END AS value
)
FROM raw_labevents;

-- A culture taken in the emergency department has no admission id. It goes to the admission that follows.
CREATE TEMP VIEW mimic_cultures AS
SELECT
    coalesce(
        culture.hadm_id,
        CASE WHEN taken <= coalesce(admission.dischtime, TIMESTAMP 'infinity') THEN admission.hadm_id END
    ) AS hadm_id,
    chartdate, charttime, spec_type_desc, test_name, org_name, comments
FROM (SELECT *, coalesce(charttime, chartdate) AS taken FROM raw_microbiologyevents) AS culture
ASOF LEFT JOIN (
    SELECT DISTINCT ON (subject_id, admittime) *, admittime - INTERVAL 24 HOUR AS earliest
    FROM raw_admissions
    ORDER BY subject_id, admittime, hadm_id
) AS admission ON culture.subject_id = admission.subject_id AND taken >= earliest;

CREATE TEMP VIEW mimic_doses AS FROM raw_inputevents;

CREATE TEMP VIEW mimic_orders AS
SELECT hadm_id, starttime AS time, true AS timed, drug, route, stoptime < starttime AS is_voided FROM raw_prescriptions;
