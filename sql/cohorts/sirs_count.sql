-- Stand-ins for the warehouse's tables, so that the labels' own SIRS logic counts the criteria at each sample's
-- prediction time, from nothing but that sample's events. Each sample is a stay that lasts for that one moment.
CREATE TEMP VIEW events AS SELECT sample_id::VARCHAR AS stay_id, time, variable, value FROM streams;

CREATE TEMP VIEW stays AS
SELECT
    sample_id::VARCHAR AS stay_id,
    subject_id,
    age,
    prediction_time AS intime,
    prediction_time AS outtime,
    prediction_time AS followup_end,
    NULL::VARCHAR AS exclusion
FROM samples;
