-- The events that each sample could have known at its prediction time.
-- The window includes both ends. A lab drawn in it but reported after it is left out.
-- Needs: windows (sample_id, stay_id, window_start, prediction_time) and $variables.
WITH chosen AS (
    -- Sorting millions of rows by this number is quicker than by the name.
    SELECT variable, row_number() OVER (ORDER BY variable)::INTEGER AS place
    FROM (SELECT DISTINCT unnest($variables::VARCHAR []) AS variable)
)

SELECT windows.sample_id, events.time, events.available_time, events.variable, events.value
FROM events
JOIN windows
    ON events.stay_id = windows.stay_id
    AND events.time BETWEEN windows.window_start AND windows.prediction_time
    AND events.available_time <= windows.prediction_time
JOIN chosen USING (variable)
ORDER BY windows.sample_id, events.time, chosen.place
