-- The moments at which a stay meets SIRS, with the values and the criteria that show it.
-- SIRS is evaluated at ICU entry, at each measurement and at each suspicion of infection, up to the end of
-- follow-up (inclusive). Each variable gives its latest value, if that is not older than its limit
-- (inclusive). Thresholds are strict, and a missing value meets none. Labs count from the blood draw.
CREATE TEMP MACRO valid_until(measured, time, setting) AS
CASE WHEN measured IS NOT NULL THEN time + hours(setting) END;

CREATE TEMP TABLE sirs_moments AS
WITH readings AS (
    SELECT stay_id, time, variable, value
    FROM events
    WHERE variable IN ('temperature', 'heart_rate', 'respiratory_rate', 'paco2', 'wbc', 'bands')
    UNION ALL
    SELECT stay_id, intime, NULL, NULL FROM stays
    UNION ALL
    SELECT stay_id, time, NULL, NULL FROM suspicions
),

moments AS (
    SELECT
        stay_id,
        time,
        max(CASE WHEN variable = 'temperature' THEN value END) AS temperature,
        max(CASE WHEN variable = 'heart_rate' THEN value END) AS heart_rate,
        max(CASE WHEN variable = 'respiratory_rate' THEN value END) AS respiratory_rate,
        max(CASE WHEN variable = 'paco2' THEN value END) AS paco2,
        max(CASE WHEN variable = 'wbc' THEN value END) AS wbc,
        max(CASE WHEN variable = 'bands' THEN value END) AS bands
    FROM readings
    GROUP BY stay_id, time
),

latest AS (
    SELECT
        stay_id,
        time,
        CASE
            WHEN time <= last_value(valid_until(temperature, time, 'temperature_valid_hours') IGNORE NULLS) OVER so_far
                THEN last_value(temperature IGNORE NULLS) OVER so_far
        END AS temperature,
        CASE
            WHEN time <= last_value(valid_until(heart_rate, time, 'rates_valid_hours') IGNORE NULLS) OVER so_far
                THEN last_value(heart_rate IGNORE NULLS) OVER so_far
        END AS heart_rate,
        CASE
            WHEN time <= last_value(valid_until(respiratory_rate, time, 'rates_valid_hours') IGNORE NULLS) OVER so_far
                THEN last_value(respiratory_rate IGNORE NULLS) OVER so_far
        END AS respiratory_rate,
        CASE
            WHEN time <= last_value(valid_until(paco2, time, 'paco2_valid_hours') IGNORE NULLS) OVER so_far
                THEN last_value(paco2 IGNORE NULLS) OVER so_far
        END AS paco2,
        CASE
            WHEN time <= last_value(valid_until(wbc, time, 'blood_count_valid_hours') IGNORE NULLS) OVER so_far
                THEN last_value(wbc IGNORE NULLS) OVER so_far
        END AS wbc,
        CASE
            WHEN time <= last_value(valid_until(bands, time, 'blood_count_valid_hours') IGNORE NULLS) OVER so_far
                THEN last_value(bands IGNORE NULLS) OVER so_far
        END AS bands
    FROM moments
    WINDOW so_far AS (PARTITION BY stay_id ORDER BY time ROWS UNBOUNDED PRECEDING)
),

criteria AS (
    SELECT
        *,
        (temperature > getvariable('fever_above') OR temperature < getvariable('cold_below')) IS true
            AS temperature_met,
        (heart_rate > getvariable('heart_rate_above')) IS true AS heart_rate_met,
        (respiratory_rate > getvariable('respiratory_rate_above') OR paco2 < getvariable('paco2_below')) IS true
            AS breathing_met,
        (
            wbc > getvariable('wbc_above') OR wbc < getvariable('wbc_below') OR bands > getvariable('bands_above')
        ) IS true AS white_cells_met,
        temperature_met::INTEGER + heart_rate_met::INTEGER + breathing_met::INTEGER + white_cells_met::INTEGER
            AS criteria_met
    FROM latest
)

SELECT criteria.*
FROM criteria
JOIN stays USING (stay_id)
WHERE criteria_met >= getvariable('min_criteria')
    AND time BETWEEN stays.intime AND coalesce(stays.followup_end, TIMESTAMP 'infinity');
