-- What places a stay's times. Events name their stay, so each stay is linked as a patient of its own.
CREATE TEMP TABLE stay_clocks AS
SELECT
    stay_id,
    row_number() OVER (ORDER BY stay_id) AS patient_key,
    if(intime.is_elapsed IS false, intime.time, after_start(0)) AS origin,
    coalesce(intime.utc_offset, 0) AS clock
FROM raw_stays;

-- A staged table of events in the form of `long_events`, but for `is_billing`.
CREATE TEMP MACRO placed_events(staged, delay_hours) AS TABLE
SELECT
    patient_key,
    time_of(listed.time, origin, clock) AS time,
    day_end_of(listed.time, origin, clock) AS day_end,
    listed.time.is_dated AS is_dated,
    time_of(listed.available_time, origin, clock) AS available_time,
    day_end_of(listed.available_time, origin, clock) AS available_day_end,
    listed.available_time.is_dated AS available_is_dated,
    round(delay_hours::DOUBLE * 3600e6)::BIGINT AS delay,
    variable,
    unit,
    value
FROM query_table(staged) AS listed
LEFT JOIN stay_clocks USING (stay_id);
