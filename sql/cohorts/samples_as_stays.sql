-- Stand-ins for the warehouse's tables, so that the labels' own SIRS logic sees nothing but each sample's events.
-- Each sample is a stay that lasts from `since` to its prediction time.
CREATE TEMP VIEW events AS SELECT sample_id AS stay_id, time, variable, value FROM streams;

CREATE TEMP VIEW stays AS
SELECT
    sample_id AS stay_id,
    subject_id,
    age,
    since AS intime,
    prediction_time AS outtime,
    prediction_time AS followup_end,
    NULL::VARCHAR AS exclusion
FROM samples;
