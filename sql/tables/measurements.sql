-- Long-format events as measurements. `spellings` gives each name and unit its variable and conversion.
-- A variable that is no concept and never has a number is Boolean: a row without a value says that it happened.

-- A variable that is only ever stamped at midnight has just a date, so its rows are known when that day ends.
CREATE TEMP TABLE dated_variables AS
SELECT variable AS dated FROM long_events GROUP BY variable HAVING bool_and(time = date_trunc('day', time));

CREATE TEMP VIEW measurements AS
SELECT
    patient_key,
    time,
    CASE
        WHEN long_events.available_time IS NULL AND dated IS NOT NULL THEN time + INTERVAL 1 DAY
        ELSE greatest(long_events.available_time, time)
    END AS available_time,
    variable_key,
    -- Where no rounding follows, a conversion must not leave its floating-point noise.
    if(factor = 1 OR decimals IS NOT NULL, value.number * factor, printf('%.14g', value.number * factor)::DOUBLE)
        AS value,
    value.number IS NOT NULL AND value.text IS NOT NULL AS is_bound,
    CASE
        WHEN value.number IS NOT NULL THEN NULL
        WHEN is_boolean AND truth(value.text) = false THEN 'recorded as absent'::cleaning_rule
        WHEN NOT is_boolean OR (value.text IS NOT NULL AND truth(value.text) IS NULL)
            THEN 'no number'::cleaning_rule
    END AS dropped_by
FROM long_events
JOIN spellings ON long_events.variable = spellings.written AND coalesce(long_events.unit, '') = spellings.unit
JOIN concepts ON concepts.variable = spellings.variable
LEFT JOIN dated_variables ON long_events.variable = dated;
