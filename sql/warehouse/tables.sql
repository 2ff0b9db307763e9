-- The tables of every warehouse. Those that a source has nothing for stay empty.

-- Every stay, open ones and children too. Eligibility belongs to the labels.
CREATE TABLE stays (
    stay_id VARCHAR NOT NULL,
    subject_id VARCHAR NOT NULL,
    admission_id VARCHAR,
    age INTEGER,                     -- completed years at entry; 90 stands for 90 and over
    gender VARCHAR,
    site VARCHAR,
    intime TIMESTAMP NOT NULL,
    outtime TIMESTAMP,               -- null while open
    followup_end TIMESTAMP,          -- death or ICU exit, whichever is first
    death_time TIMESTAMP,            -- in this admission
    death_is_dated BOOLEAN,          -- only its day is known: death_time is then ICU exit, or that day's last event
    died_in_hospital BOOLEAN,        -- in this admission; null when unknown
    ever_died_in_hospital BOOLEAN,   -- in any admission of the patient, with or without an ICU stay
    last_heart_rate_time TIMESTAMP,  -- may be after death_time, which shows that death_time is wrong
    has_prescriptions BOOLEAN,       -- whether the admission has any, of any drug
    exclusion VARCHAR                -- why cohorts leave the stay out, in words
);

-- Stored by stay and time.
CREATE TABLE events (
    stay_id VARCHAR,
    time TIMESTAMP,
    available_time TIMESTAMP,
    variable VARCHAR,
    value DOUBLE                     -- null for a Boolean event
);

CREATE TABLE variables (
    variable VARCHAR NOT NULL,
    title VARCHAR NOT NULL,
    unit VARCHAR,
    normal_low DOUBLE,
    normal_high DOUBLE,
    is_vital BOOLEAN NOT NULL
);

CREATE TABLE code_status (
    stay_id VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL,
    status VARCHAR NOT NULL CHECK (status IN ('full_code', 'do_not_resuscitate', 'comfort_measures'))
);

-- In these two, a row that is not `timed` has only a date, and its time is the start of that day.
CREATE TABLE cultures (admission_id VARCHAR NOT NULL, time TIMESTAMP NOT NULL, timed BOOLEAN, specimen VARCHAR);
CREATE TABLE antibiotics (admission_id VARCHAR NOT NULL, time TIMESTAMP NOT NULL, timed BOOLEAN, drug VARCHAR);

-- Outcomes that the source records itself. No row is unknown, and so is a null outcome, unless it has an onset:
-- that one came after ICU exit. An onset with only a date lies between `onset` and `onset_latest`.
CREATE TABLE outcomes (
    stay_id VARCHAR NOT NULL,
    task VARCHAR NOT NULL,
    outcome BOOLEAN,
    onset TIMESTAMP,
    onset_latest TIMESTAMP
);

-- What the source does not record, in words for its user. A task that needs one of these is refused.
CREATE TABLE not_recorded (need VARCHAR NOT NULL, reason VARCHAR NOT NULL);

-- Where a time of 00:00:00 stands for a date: in this column of the rows that have this name in the files.
-- A null name stands for every name of the variable.
CREATE TABLE dated_variables (variable VARCHAR NOT NULL, name VARCHAR, time_column VARCHAR NOT NULL);

-- Targets that the source records for stretches of time. Each row is a candidate sample, whose window has
-- that one target: a class, counted from 0, or a quantity.
CREATE TABLE targets (
    stay_id VARCHAR NOT NULL,
    task VARCHAR NOT NULL,
    start_time TIMESTAMP NOT NULL,
    end_time TIMESTAMP NOT NULL,
    value DOUBLE NOT NULL
);

-- For each variable, rows read = rows kept + rows dropped. A changed row is also counted as one of those two.
CREATE TABLE quality (
    variable VARCHAR NOT NULL,
    rule VARCHAR NOT NULL,
    effect VARCHAR NOT NULL CHECK (effect IN ('kept', 'dropped', 'changed')),
    rows BIGINT NOT NULL
);

-- `rows_used` leaves out the rows of items that nothing asks for, and exact repeats of a row with an id.
CREATE TABLE source_tables (name VARCHAR NOT NULL, rows BIGINT NOT NULL, rows_used BIGINT NOT NULL);
