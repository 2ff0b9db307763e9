-- How far one task can go, for `pave init`: its cases with three exact matches at a 6 h hold-off,
-- and at each landmark the cases that are still at risk.
WITH pool AS (
    SELECT
        age, gender, site, outcome,
        epoch(onset - intime) / 3600 AS onset_hours,
        coalesce(epoch(coalesce(onset_latest, onset) - intime) / 3600, 'infinity') AS latest_hours,
        epoch(least(outtime, death_time) - intime) / 3600 AS hours
    FROM source_stays
    JOIN outcomes USING (stay_id)
    WHERE task = $task AND outtime IS NOT NULL
),

strata AS (
    SELECT age, gender, site, max(hours, 3)[3] AS third_longest FROM pool WHERE NOT outcome GROUP BY ALL
)

SELECT
    count(*) FILTER (onset_hours BETWEEN 10 AND third_longest) AS matched,
    count(*) FILTER (hours >= 24 AND latest_hours > 24) AS at_24,
    count(*) FILTER (hours >= 12 AND latest_hours > 12) AS at_12,
    count(*) FILTER (hours >= 4 AND latest_hours > 4) AS at_4
FROM pool
LEFT JOIN strata
    ON pool.age = strata.age AND pool.gender = strata.gender AND pool.site IS NOT DISTINCT FROM strata.site
WHERE outcome
