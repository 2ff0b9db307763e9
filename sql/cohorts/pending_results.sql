-- For each sample with a value of $variables that was measured but not yet available, when the first was measured.
SELECT sample_id, min(events.time) AS pending_since
FROM events
JOIN windows
    ON events.stay_id = windows.stay_id AND events.time <= prediction_time AND available_time > prediction_time
WHERE available_time > events.time AND variable IN (SELECT unnest($variables::VARCHAR []))
GROUP BY sample_id
