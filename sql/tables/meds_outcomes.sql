-- A task's codes in each stay, or in the 6 h before it that the stay's events cover. One with no time has no onset.
CREATE OR REPLACE TEMP TABLE listed AS
SELECT stay_id, true AS outcome, time AS onset_time, day_end
FROM source_stays
JOIN marks ON marks.subject_id = source_stays.patient_key
WHERE role = 'outcome ' || getvariable('task') AND (
    time IS NULL OR (
        coalesce(day_end - INTERVAL 1 MICROSECOND, time) >= intime - INTERVAL 6 HOUR
        AND time <= coalesce(outtime, TIMESTAMP 'infinity')
    )
);
