-- Death during the stay, or shortly after its end (inclusive).
-- A later death in the admission is neither case nor control: its window would be empty, which gives it away.
-- Some deaths are stamped hours early, and a heart rate charted well after the death shows that.
CREATE TEMP TABLE judged AS
SELECT
    stay_id,
    died_in_hospital AS outcome,
    death_time AS onset,
    CASE WHEN died_in_hospital THEN true END AS onset_precise,
    (epoch(death_time) - epoch(outtime)) / 3600 AS hours_after_exit,
    CASE WHEN died_in_hospital THEN last_heart_rate_time END AS last_heart_rate_time,
    CASE
        WHEN died_in_hospital IS NULL THEN 'the admission has no recorded end'
        WHEN died_in_hospital AND death_time IS NULL THEN 'death with no time'
        WHEN death_time > outtime + hours('death_after_exit_hours') THEN 'death later in the admission'
        WHEN stays.last_heart_rate_time > death_time + hours('heart_rate_after_death_hours')
            THEN 'heart rate charted after the time of death'
    END AS unknown,
    ever_died_in_hospital AS never_control
FROM stays;
