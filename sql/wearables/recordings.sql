-- Every subject has one stay and a key of their own, so linking by time cannot mix two recordings.
INSERT INTO source_stays BY NAME
SELECT
    patient_key, stay_id, age, gender,
    stay_id AS subject_id,
    after_start(0) AS intime,
    after_start(seconds) AS outtime
FROM recordings;

INSERT INTO source_tables SELECT 'recordings', sum(rows), sum(rows) FROM recordings;

CREATE TEMP VIEW measurements AS
SELECT
    patient_key,
    after_start(second) AS time,
    time AS available_time,
    variable_key,
    value,
    false AS is_bound,
    CASE WHEN NOT isfinite(value) THEN 'no number'::cleaning_rule END AS dropped_by
FROM summaries
JOIN concepts USING (variable);

CREATE TEMP TABLE checked_windows AS
SELECT
    stay_id,
    getvariable('task') AS task,
    after_start(second - getvariable('window_seconds')) AS start_time,
    after_start(second) AS end_time,
    value,
    CASE
        WHEN second > seconds THEN 'runs past the end of the recording'
        WHEN NOT isfinite(value) THEN 'no single target'
    END AS dropped_by
FROM windows
JOIN recordings USING (patient_key);

INSERT INTO targets SELECT * EXCLUDE (dropped_by) FROM checked_windows WHERE dropped_by IS NULL ORDER BY ALL;
INSERT INTO quality FROM tally(getvariable('task') || ' windows', 'checked_windows');
