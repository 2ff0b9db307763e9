-- Death during the stay, or shortly after its end (inclusive).
-- One who leaves the ICU alive and dies on the ward is a known negative, but never a matched control.
-- Some deaths are stamped hours early, and a heart rate charted well after the death shows that.
CREATE TEMP TABLE judged AS
WITH deaths AS (
    SELECT *, coalesce(death_time > outtime + hours('death_after_exit_hours'), false) AS is_later FROM stays
)

SELECT
    stay_id,
    died_in_hospital AND NOT is_later AS outcome,
    CASE WHEN outcome THEN death_time END AS onset,
    CASE WHEN outcome THEN death_is_dated IS NOT true END AS onset_precise,
    (epoch(death_time) - epoch(outtime)) / 3600 AS hours_after_exit,
    CASE WHEN outcome THEN last_heart_rate_time END AS last_heart_rate_time,
    CASE
        WHEN died_in_hospital IS NULL THEN 'the admission has no recorded end'
        WHEN outcome AND death_time IS NULL THEN 'death with no time'
        WHEN outcome AND deaths.last_heart_rate_time > death_time + hours('heart_rate_after_death_hours')
            THEN 'heart rate charted after the time of death'
    END AS unknown,
    ever_died_in_hospital AS never_control
FROM deaths;
