-- Long-format events as measurements. `spellings` gives each name and unit its variable and conversion.
-- In a Boolean variable, a row without a value says that it happened.
-- A date is known when its day ends. A billing code is written after discharge, whatever time it is given.

-- The first moment that a stay takes events from: a date on that day would otherwise fall before it.
CREATE TEMP TABLE lookback_starts AS
SELECT patient_key AS patient, min(intime - INTERVAL 6 HOUR) AS start
FROM source_stays
GROUP BY patient_key, (intime - INTERVAL 6 HOUR)::DATE;

CREATE TEMP VIEW long_measurements AS
WITH named AS (
    SELECT
        listed.*,
        spellings.* EXCLUDE (variable),
        variable_key,
        decimals,
        is_dated OR (day_end IS NOT NULL AND dated_names.time IS true) AS has_only_date,
        available_is_dated OR (available_day_end IS NOT NULL AND (dated_names.available_time IS true OR has_only_date))
            AS is_known_by_date,
        CASE
            WHEN value.number IS NOT NULL THEN value.number
            WHEN is_flag AND value.text IS NOT NULL THEN truth(value.text)::INTEGER
        END AS number
    FROM split_events AS listed
    JOIN spellings ON listed.variable = spellings.written AND coalesce(listed.unit, '') = spellings.written_unit
    JOIN concepts ON concepts.variable = spellings.variable
    LEFT JOIN dated_names ON listed.variable = dated_names.written
)

SELECT
    patient_key,
    coalesce(start, named.time) AS time,
    CASE
        WHEN named.available_time IS NULL THEN if(has_only_date, day_end, named.time) + to_microseconds(delay)
        ELSE greatest(if(is_known_by_date, available_day_end, named.available_time), start, named.time)
    END AS available_time,
    variable_key,
    CASE
        WHEN is_boolean THEN NULL
        WHEN (factor = 1 AND shift = 0) OR decimals IS NOT NULL THEN number * factor + shift
        -- Where no rounding follows, a conversion must not leave its floating-point noise.
        ELSE printf('%.12g', number * factor + shift)::DOUBLE
    END AS value,
    named.value.number IS NOT NULL AND named.value.text IS NOT NULL AS is_bound,
    CASE
        WHEN coalesce(is_billing, has_billing_name) AND named.available_time IS NULL THEN 'billing code'::cleaning_rule
        WHEN NOT is_boolean THEN CASE WHEN number IS NULL THEN 'no number'::cleaning_rule END
        WHEN number = 0 OR (number IS NULL AND truth(named.value.text) = false) THEN 'recorded as absent'::cleaning_rule
        WHEN number IS NULL AND named.value.text IS NOT NULL AND truth(named.value.text) IS NULL
            THEN 'no number'::cleaning_rule
    END AS dropped_by
FROM named
LEFT JOIN lookback_starts
    ON if(has_only_date, patient_key, NULL) = patient AND start > named.time AND start < day_end;
