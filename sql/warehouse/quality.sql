INSERT INTO variables
SELECT variable, title, unit, normal_low, normal_high, is_vital
FROM concepts
SEMI JOIN kept_in_slices USING (variable_key)
ORDER BY variable;

-- What each cleaning rule did to each variable. A dropped row counts under the first rule that drops it.
INSERT INTO quality
WITH fates AS MATERIALIZED (
    SELECT variable_key, dropped_by, is_bound, is_fahrenheit, count(*) AS rows FROM checked GROUP BY ALL
),

kept AS MATERIALIZED (
    SELECT variable_key, sum(rows) AS rows FROM kept_in_slices GROUP BY ALL
),

counts (variable_key, rule, effect, rows) AS (
    SELECT variable_key, 'kept', 'kept', rows FROM kept
    UNION ALL
    SELECT variable_key, coalesce(dropped_by::VARCHAR, 'merged into a median'), 'dropped', rows FROM fates
    UNION ALL
    -- Of the rows that pass every rule, the merged ones are those that are not kept.
    SELECT variable_key, 'merged into a median', 'dropped', -rows FROM kept
    UNION ALL
    SELECT variable_key, 'converted from Fahrenheit', 'changed', rows FROM fates WHERE is_fahrenheit
    UNION ALL
    SELECT variable_key, 'bound taken from text', 'changed', rows FROM fates WHERE is_bound
)

SELECT variable, rule, effect, sum(rows)
FROM counts
JOIN concepts USING (variable_key)
GROUP BY ALL
HAVING sum(rows) > 0
ORDER BY ALL;
