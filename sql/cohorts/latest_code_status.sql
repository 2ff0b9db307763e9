-- Each sample's latest code status at its prediction time; a sample with none has no row.
-- Of two statuses charted at one time, the more limited counts.
SELECT
    windows.sample_id,
    arg_max(
        code_status.status,
        (code_status.time, list_position(['full_code', 'do_not_resuscitate', 'comfort_measures'], code_status.status))
    ) AS status
FROM windows
JOIN code_status
    ON code_status.stay_id = windows.stay_id
    AND code_status.time <= windows.prediction_time
GROUP BY windows.sample_id
