-- Null for text that is neither a yes nor a no.
CREATE OR REPLACE TEMP MACRO truth(text) AS CASE
    WHEN lower(text) IN ('true', 't', 'yes', 'y', 'positive', 'present') OR TRY_CAST(text AS DOUBLE) = 1 THEN true
    WHEN lower(text) IN ('false', 'f', 'no', 'n', 'negative', 'absent') OR TRY_CAST(text AS DOUBLE) = 0 THEN false
END;

CREATE OR REPLACE TEMP MACRO is_blank(text) AS text IS NULL OR lower(text) IN ('na', 'n/a', 'nan', 'none', 'null');

CREATE OR REPLACE TEMP MACRO gender_in(text) AS CASE
    WHEN lower(text) IN ('m', 'male', 'man', 'männlich') THEN 'M'
    WHEN lower(text) IN ('f', 'female', 'woman', 'weiblich') THEN 'F'
    WHEN NOT is_blank(text) THEN upper(text)
END;

-- Completed years. 90 stands for 90 and over.
CREATE OR REPLACE TEMP MACRO age_at(moment, birth) AS
CASE WHEN birth::DATE <= moment::DATE THEN least(year(age(moment::DATE, birth::DATE)), 90) END;

-- An id as a spreadsheet leaves it.
CREATE OR REPLACE TEMP MACRO as_number(id) AS ltrim(regexp_replace(lower(id), '\.0$', ''), '0');

-- A moment's time. An offset counts from `origin`, and a cell with no zone is on the `clock` of its stay's entry.
CREATE OR REPLACE TEMP MACRO time_of(moment, origin, clock) AS CASE
    WHEN moment.is_elapsed THEN origin + (moment.time - after_start(0))
    WHEN moment.utc_offset IS NULL AND clock <> 0 THEN moment.time - to_minutes(clock)
    ELSE moment.time
END;

-- Null unless the moment is a date, or midnight, which may stand for one.
CREATE OR REPLACE TEMP MACRO day_end_of(moment, origin, clock) AS
CASE WHEN moment.day_hours IS NOT NULL THEN time_of(moment, origin, clock) + to_hours(moment.day_hours) END;
