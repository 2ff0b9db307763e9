-- Every measurement, converted and rounded, with its stay and the first rule that drops it.
-- Unit strings are unreliable, so a temperature is Fahrenheit when it is plausible only as Fahrenheit.
-- Rounding comes before any comparison: 100.4 F is stored as 100.4000015, which would be a fever.
CREATE TEMP TABLE checked AS
WITH limits AS (
    SELECT
        variable_key,
        decimals,
        coalesce(unit = 'C', false) AS is_celsius,
        coalesce(plausible_low, -1e300) AS low,
        coalesce(plausible_high, 1e300) AS high
    FROM concepts
),

converted AS (
    SELECT
        *,
        CASE
            WHEN is_celsius AND value > high THEN round((value - 32) / 1.8, 2) BETWEEN low AND high
            ELSE false
        END AS is_fahrenheit,
        round_to(CASE WHEN is_fahrenheit THEN (value - 32) / 1.8 ELSE value END, decimals) AS rounded
    FROM measurements
    JOIN limits USING (variable_key)
)

SELECT
    linking.stay_key,
    converted.time,
    converted.available_time,
    converted.variable_key,
    converted.rounded AS value,
    converted.is_bound,
    converted.is_fahrenheit,
    CASE
        WHEN converted.dropped_by IS NOT NULL THEN converted.dropped_by::cleaning_rule
        WHEN converted.time IS NULL THEN 'no time'::cleaning_rule
        WHEN converted.rounded NOT BETWEEN converted.low AND converted.high THEN 'implausible'::cleaning_rule
        WHEN linking.stay_key IS NULL OR converted.time > linking.followup_end
            THEN 'outside every stay'::cleaning_rule
    END AS dropped_by
FROM converted
LEFT JOIN linking
    ON converted.patient_key = linking.patient_key
    AND converted.time >= linking.territory_start
    AND converted.time < linking.territory_end;
