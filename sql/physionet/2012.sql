-- Needs: records (record, stay_id, site), raw_records (record, minute, parameter, value) and raw_outcomes.
-- Every patient stayed at least 48 h, and the record ends with its minute 48:00. The length of stay in the
-- outcome files is itself an outcome, so it sets no time here.
INSERT INTO source_stays BY NAME
WITH facts AS (
    SELECT
        record,
        max(value) FILTER (parameter = 'age' AND value >= 0) AS age,
        max(value) FILTER (parameter = 'gender') AS gender,
        max(minute) AS last_minute
    FROM raw_records
    GROUP BY record
)

SELECT
    record AS patient_key,
    stay_id,
    stay_id AS subject_id,
    completed_years(age) AS age,
    gender_of(gender) AS gender,
    site,
    after_start(0) AS intime,
    after_start(60 * (greatest(last_minute, 48 * 60) + 1)) AS outtime,
    died AS died_in_hospital,
    true AS needs_heart_rate
FROM records
LEFT JOIN facts USING (record)
LEFT JOIN raw_outcomes ON raw_outcomes.recordid = records.stay_id::BIGINT;

CREATE TEMP VIEW named AS
SELECT
    raw_records.*,
    CASE
        WHEN parameter IS DISTINCT FROM 'icutype' THEN variable
        WHEN value IN (1, 2, 3, 4)
            THEN ['unit_coronary', 'unit_cardiac_surgery', 'unit_medical', 'unit_surgical'][value::INTEGER]
    END AS variable
FROM raw_records
LEFT JOIN physionet_names ON parameter = name_2012
WHERE parameter NOT IN ('recordid', 'age', 'gender') OR parameter IS NULL;

CREATE TEMP VIEW measurements AS
SELECT
    record AS patient_key,
    after_start(60 * minute) AS time,
    time AS available_time,
    variable_key,
    CASE WHEN parameter NOT IN ('icutype', 'mechvent') THEN named.value END AS value,
    false AS is_bound,
    CASE
        WHEN named.value IS NULL OR named.value = -1 THEN 'no number'::cleaning_rule
        WHEN parameter = 'mechvent' AND named.value = 0 THEN 'recorded as absent'::cleaning_rule
    END AS dropped_by
FROM named
JOIN concepts USING (variable);

INSERT INTO quality
SELECT coalesce(parameter, '(unnamed)'), 'not a variable of the challenge', 'dropped', count(*)
FROM named
WHERE variable IS NULL
GROUP BY ALL
ORDER BY ALL;
