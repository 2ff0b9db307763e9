-- What the rows hold that share a name and a unit, both as written.
SELECT
    variable AS written,
    coalesce(unit, '') AS unit,
    is_billing,
    count(*) AS rows,
    count(value.number) AS numbers,
    count(*) FILTER (value.number IN (0, 1)) AS ones_and_zeros,
    count(*) FILTER (value.number IS NULL AND value.text IS NULL) AS blanks,
    count(*) FILTER (value.number IS NULL AND value.text IS NOT NULL AND truth(value.text) IS NULL) AS words,
    count(time) AS times,
    count(day_end) AS midnights,
    count(available_time) AS available_times,
    count(available_day_end) AS available_midnights
FROM split_events
GROUP BY ALL
ORDER BY ALL
