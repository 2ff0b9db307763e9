-- A task's onset is the first of its codes in the stay, or in the 6 h before it that the stay's events cover.
INSERT INTO outcomes
SELECT stay_id, $task, min(time) IS NOT NULL, min(time)
FROM source_stays
LEFT JOIN (FROM marks WHERE role = 'outcome ' || $task) AS marks
    ON marks.subject_id = source_stays.patient_key
    AND marks.time BETWEEN intime - INTERVAL 6 HOUR AND coalesce(outtime, TIMESTAMP 'infinity')
GROUP BY stay_id
