-- What a wearable's reader fills. `second` is the end of an interval or a window, from the recording's start.
CREATE TEMP TABLE recordings (
    patient_key BIGINT, stay_id VARCHAR, age INTEGER, gender VARCHAR, seconds DOUBLE, rows BIGINT
);
CREATE TEMP TABLE summaries (patient_key BIGINT, variable VARCHAR, second DOUBLE, value DOUBLE);
CREATE TEMP TABLE windows (patient_key BIGINT, second DOUBLE, value DOUBLE);
