-- A MEDS data set's rows with their times placed, and the codes that mark stays and outcomes. `stems` lists those.
CREATE TEMP MACRO item_of(code) AS TRY_CAST(regexp_extract(code, '^LAB//(\d+)(//|$)', 1) AS BIGINT);
CREATE TEMP MACRO is_lab_item(itemid) AS itemid BETWEEN 50000 AND 59999;

CREATE TEMP VIEW coded AS
SELECT
    subject_id, code, numeric_value, text_value, unit,
    raw_data.time.time AS time,
    day_end_of(raw_data.time, NULL::TIMESTAMP, 0) AS day_end,
    raw_data.time.is_dated AS is_dated,
    raw_data.available_time.time AS available_time,
    day_end_of(raw_data.available_time, NULL::TIMESTAMP, 0) AS available_day_end,
    raw_data.available_time.is_dated AS available_is_dated
FROM raw_data;

CREATE TEMP TABLE codes AS SELECT DISTINCT code FROM raw_data;

CREATE TEMP TABLE roles AS
SELECT DISTINCT code, role FROM codes JOIN stems ON lower(code) = stem OR starts_with(lower(code), stem || '//');

CREATE TEMP TABLE marks AS FROM coded JOIN roles USING (code);

INSERT INTO quality
SELECT role, 'not an input', 'dropped', count(*) FROM marks WHERE role <> 'discharge_dead' GROUP BY role ORDER BY role;

CREATE TEMP TABLE item_codes (code VARCHAR, itemid BIGINT, variable VARCHAR);

CREATE TEMP VIEW row_times AS SELECT subject_id AS patient_key, time FROM coded;
