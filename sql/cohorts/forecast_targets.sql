-- The measurements of $variable that can be forecast $ahead before they were taken, each with the last value
-- known by then. Of each stay's, at most $per_stay are kept, by a seeded ranking that ignores the values.
WITH readings AS (
    SELECT stay_id, time, available_time, value
    FROM events
    WHERE variable = $variable AND value IS NOT NULL
),

-- By time drawn, not by time reported: a slow result does not replace a newer one.
known AS (
    SELECT DISTINCT
        stay_id,
        available_time,
        max(time) OVER reported AS time,
        arg_max(value, time) OVER reported AS value
    FROM readings
    WINDOW reported AS (PARTITION BY stay_id ORDER BY available_time)
),

targets AS (
    SELECT stay_id, time AS index_time, time - $ahead::INTERVAL AS prediction_time, value AS label
    FROM readings
    JOIN stays USING (stay_id)
    WHERE prediction_time >= stays.intime + $history::INTERVAL
)

SELECT targets.*, known.value AS last_value
FROM targets
ASOF JOIN known ON targets.stay_id = known.stay_id AND targets.prediction_time >= known.available_time
WHERE known.time >= targets.prediction_time - $observed::INTERVAL
QUALIFY row_number() OVER (
    PARTITION BY targets.stay_id ORDER BY md5_number(concat_ws('|', $seed, targets.stay_id, targets.index_time))
) <= $per_stay
