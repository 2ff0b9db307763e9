-- For each stay, the first reason for which no cohort can use it, or null.

-- A setting that is a duration. Timestamps are compared directly, as date_diff would count boundaries.
CREATE TEMP MACRO hours(setting) AS to_microseconds(round(getvariable(setting)::DOUBLE * 3600e6)::BIGINT);

CREATE TEMP TABLE eligibility AS
WITH reasons AS (
    SELECT
        stay_id,
        subject_id,
        CASE
            WHEN age IS NULL AND getvariable('min_age') > 0 THEN (1, 'age unknown')
            WHEN age < getvariable('min_age') THEN (2, 'younger than ' || getvariable('min_age'))
            WHEN outtime IS NULL THEN (3, 'the stay has no end')
            WHEN outtime <= intime THEN (4, 'the stay has no length')
            WHEN exclusion IS NOT NULL THEN (5, exclusion)
            WHEN followup_end <= intime THEN (6, 'death recorded at or before ICU entry')
        END::STRUCT(step INTEGER, words VARCHAR) AS reason
    FROM stays
)

SELECT stay_id, subject_id, reason.step AS ineligible_step, reason.words AS ineligible FROM reasons;
