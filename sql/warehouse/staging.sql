-- What a source hands to the cleaning. It fills the tables below, and may insert straight into `cultures`,
-- `antibiotics`, `outcomes`, `targets`, `quality` and `source_tables`. It also creates this view or temporary table:
--
--   measurements (patient_key, time, available_time, variable_key, value, is_bound, dropped_by)
--
-- A null `value` is a Boolean event.
-- `is_bound` marks a value taken from text such as '<5'. `dropped_by` is null, or a `cleaning_rule`.
-- Keys are integers because there are tens of millions of measurements.

CREATE TEMP TYPE cleaning_rule AS ENUM (
    'flagged as an error', 'no number', 'not arterial', 'no time', 'implausible', 'outside every stay',
    'recorded as absent', 'billing code'
);

-- Starts with the concept table. A source adds the variables that only it has.
CREATE TEMP TABLE concepts (
    variable_key INTEGER PRIMARY KEY,
    variable VARCHAR NOT NULL UNIQUE,
    title VARCHAR NOT NULL,
    unit VARCHAR,
    plausible_low DOUBLE,
    plausible_high DOUBLE,
    normal_low DOUBLE,
    normal_high DOUBLE,
    is_vital BOOLEAN NOT NULL DEFAULT false,
    decimals INTEGER,                -- null leaves values unrounded
    chart_items BIGINT[],
    lab_items BIGINT[],
    arterial_only BOOLEAN NOT NULL DEFAULT false
);

CREATE TEMP TABLE source_stays (
    patient_key BIGINT NOT NULL,     -- a measurement can belong to any stay with its key
    stay_id VARCHAR PRIMARY KEY,
    subject_id VARCHAR NOT NULL,
    admission_id VARCHAR,
    age INTEGER,
    gender VARCHAR,
    site VARCHAR,
    intime TIMESTAMP NOT NULL,
    outtime TIMESTAMP,
    death_time TIMESTAMP,
    death_is_dated BOOLEAN,
    died_in_hospital BOOLEAN,
    died_in_any_admission BOOLEAN,   -- needed only where some admissions have no ICU stay
    has_prescriptions BOOLEAN,
    exclusion VARCHAR,
    needs_heart_rate BOOLEAN NOT NULL DEFAULT false  -- whether a stay without one is excluded
);

CREATE TEMP TABLE source_code_status (patient_key BIGINT, time TIMESTAMP, status VARCHAR, dropped_by VARCHAR);

-- A source with no calendar times starts every stay at one fixed date.
CREATE TEMP MACRO after_start(seconds) AS
TIMESTAMP '2000-01-01' + to_microseconds(round(seconds::DOUBLE * 1e6)::BIGINT);

-- Adding zero turns -0.0 into 0.0.
CREATE TEMP MACRO round_to(number, decimals) AS if(decimals IS NULL, number, round(number, decimals)) + 0.0;

-- The rows of `quality` for a table whose `dropped_by` is null or a rule in words.
CREATE TEMP MACRO tally(variable_name, table_name) AS TABLE
SELECT variable_name, coalesce(dropped_by, 'kept'), if(dropped_by IS NULL, 'kept', 'dropped'), count(*)
FROM query_table(table_name)
GROUP BY dropped_by
ORDER BY ALL;
