-- Any death in the admission. Its time may be missing or wrong, so this serves landmark cohorts only.
CREATE TEMP TABLE judged AS
SELECT
    stay_id,
    died_in_hospital AS outcome,
    death_time AS onset,
    CASE
        WHEN death_time IS NOT NULL
            THEN (death_is_dated OR last_heart_rate_time > death_time + hours('heart_rate_after_death_hours')) IS NOT true
    END AS onset_precise,
    CASE WHEN died_in_hospital IS NULL THEN 'the admission has no recorded end' END AS unknown,
    ever_died_in_hospital AS never_control
FROM stays;
