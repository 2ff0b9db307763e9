-- The events of the stays from first_stay to last_stay, both included.
-- Several values of one variable at one time become their median, available when the last of them was.
-- median() keeps every value in memory, so it sees only the rare groups of three or more.
CREATE OR REPLACE TEMP TABLE merged AS
SELECT
    stay_key,
    time,
    variable_key,
    max(available_time) AS available_time,
    (min(value) + max(value)) / 2 AS midpoint,
    count(value)::INTEGER AS readings
FROM checked
WHERE dropped_by IS NULL AND stay_key BETWEEN getvariable('first_stay') AND getvariable('last_stay')
GROUP BY stay_key, time, variable_key;

CREATE OR REPLACE TEMP TABLE medians AS
SELECT stay_key, time, variable_key, median(value) AS median
FROM checked
SEMI JOIN (FROM merged WHERE readings > 2) USING (stay_key, time, variable_key)
WHERE dropped_by IS NULL AND stay_key BETWEEN getvariable('first_stay') AND getvariable('last_stay')
GROUP BY stay_key, time, variable_key;

INSERT INTO events
SELECT
    linking.stay_id,
    time,
    merged.available_time,
    concepts.variable,
    -- The middle of two values needs one more decimal at most; the rest is floating-point noise.
    round_to(coalesce(medians.median, merged.midpoint), concepts.decimals + 1)
FROM merged
LEFT JOIN medians USING (stay_key, time, variable_key)
JOIN linking USING (stay_key)
JOIN (SELECT *, row_number() OVER (ORDER BY variable)::INTEGER AS place FROM concepts) AS concepts
    USING (variable_key)
ORDER BY stay_key, time, concepts.place;

INSERT INTO kept_in_slices SELECT variable_key, count(*) FROM merged GROUP BY variable_key;
