-- Needs: records (record, stay_id, site) and raw_records, with a row for each hour.
-- A row sums up the hour that ends ICULOS hours after entry. ICULOS is the clock, and never a variable.
CREATE TEMP TABLE facts AS
SELECT
    record,
    -- Only a record's first row can say what was known on entry.
    arg_min_null(age, iculos) AS age,
    arg_min_null(gender, iculos) AS gender,
    arg_min_null(unit1, iculos) AS unit1,
    arg_min_null(unit2, iculos) AS unit2,
    arg_min_null(hospadmtime, iculos) AS hospadmtime,
    -- A case's record starts at least 7 h before onset, so a sample with these facts and no row would be a control.
    if(min(iculos) > 1, min(iculos), 0) AS facts_hour,
    max(iculos) AS last_hour,
    bool_or(sepsislabel = 1) AS septic,
    -- The label turns 1 six hours before onset. Where it starts at 1, nothing says when it turned.
    nullif(min(iculos) FILTER (sepsislabel = 1), min(iculos)) + 6 AS onset_hour
FROM raw_records
GROUP BY record;

-- `outtime` is where the record ends, which is not ICU exit: septic records stop within hours of onset,
-- and nearly all others by hour 60. So it says who can still be observed, and must never be an input.
INSERT INTO source_stays BY NAME
SELECT
    record AS patient_key,
    stay_id,
    stay_id AS subject_id,
    completed_years(age) AS age,
    gender_of(gender) AS gender,
    site,
    after_start(0) AS intime,
    after_start(3600 * greatest(last_hour, onset_hour, 0)) AS outtime,
    true AS needs_heart_rate
FROM records
LEFT JOIN facts USING (record);

INSERT INTO outcomes BY NAME
SELECT stay_id, 'sepsis3' AS task, septic AS outcome, after_start(3600 * onset_hour) AS onset
FROM records
JOIN facts USING (record)
WHERE septic IS NOT NULL
ORDER BY stay_id;

CREATE TEMP VIEW measurements AS
WITH cells AS (
    UNPIVOT raw_records
    ON COLUMNS(* EXCLUDE (record, iculos, age, gender, unit1, unit2, hospadmtime, sepsislabel))
    INTO NAME name_2019 VALUE value
),

keys AS (
    SELECT name_2019, variable_key FROM physionet_names JOIN concepts USING (variable)
),

admission (record, known_after, variable, value) AS (
    SELECT record, facts_hour, 'unit_medical', NULL FROM facts WHERE unit1 = 1
    UNION ALL
    SELECT record, facts_hour, 'unit_surgical', NULL FROM facts WHERE unit2 = 1
    UNION ALL
    -- A few hospital admissions are registered after ICU entry, and cannot be known before that.
    SELECT record, least(greatest(hospadmtime, facts_hour), 1e6), 'hours_before_icu', -hospadmtime
    FROM facts
    WHERE hospadmtime IS NOT NULL
),

readings (patient_key, time, available_time, variable_key, value) AS (
    SELECT
        record,
        after_start(3600 * iculos) AS time,
        time,
        -- The column mixes total calcium in mg/dL with ionized calcium in mmol/L, and only the value tells which.
        CASE
            WHEN name_2019 = 'calcium' AND value < 3
                THEN (SELECT variable_key FROM concepts WHERE variable = 'calcium_ionized')
            ELSE variable_key
        END,
        value
    FROM cells
    JOIN keys USING (name_2019)
    UNION ALL
    SELECT record, after_start(0), after_start(3600 * known_after), variable_key, value
    FROM admission
    JOIN concepts USING (variable)
)

SELECT *, false AS is_bound, NULL::cleaning_rule AS dropped_by FROM readings;
