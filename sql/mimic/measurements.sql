-- Chart and lab rows as measurements. Their stay and admission ids are often missing, so neither is read.
-- The most extreme results are text, such as '<5' or 'GREATER THAN 500': `text_values` holds their numbers.
CREATE TEMP VIEW mimic_measurements AS
WITH chart_items AS (
    SELECT variable_key, unnest(chart_items) AS itemid FROM concepts
),

lab_items AS (
    SELECT variable_key, arterial_only, unnest(lab_items) AS itemid FROM concepts
),

-- Where an arterial and a venous specimen share a time, nothing tells whose result is whose.
arterial_draws AS (
    SELECT subject_id, charttime, true AS is_arterial
    FROM mimic_labs
    WHERE itemid IN (SELECT itemid FROM mimic_items WHERE role = 'specimen')
    GROUP BY subject_id, charttime
    HAVING bool_and(upper(value) IN ('ART', 'ART.'))
),

readings AS (
    SELECT
        subject_id, charttime, variable_key, value, valuenum,
        charttime AS available_time,
        -- The flag is null throughout CareVue, so only a 1 drops a row.
        CASE WHEN error = 1 THEN 'flagged as an error'::cleaning_rule END AS dropped_by
    FROM mimic_charts
    JOIN chart_items USING (itemid)
    UNION ALL
    SELECT
        subject_id, charttime, variable_key, value, valuenum,
        -- A lab's chart time is the blood draw. Only MIMIC-IV says when the result came.
        greatest(charttime, coalesce(storetime, charttime + INTERVAL 1 HOUR)),
        CASE WHEN arterial_only AND is_arterial IS NULL THEN 'not arterial'::cleaning_rule END
    FROM mimic_labs
    JOIN lab_items USING (itemid)
    LEFT JOIN arterial_draws USING (subject_id, charttime)
),

numbered AS (
    SELECT readings.*, coalesce(valuenum, text_values.number) AS number
    FROM readings
    LEFT JOIN text_values ON if(valuenum IS NULL, value, NULL) = text_values.text
)

SELECT
    subject_id AS patient_key,
    charttime AS time,
    available_time,
    variable_key,
    number AS value,
    valuenum IS NULL AND number IS NOT NULL AS is_bound,
    coalesce(dropped_by, CASE WHEN number IS NULL THEN 'no number'::cleaning_rule END) AS dropped_by
FROM numbered;
