-- Sepsis-2: the first time in the stay at which SIRS is met, from a suspicion of infection until some hours
-- after it (both inclusive). The onset is precise when a precise suspicion covers it.
-- Without any prescriptions an infection could not show, and one suspected long before ICU entry may have
-- had its onset on the ward: both outcomes are unknown.
CREATE TEMP TABLE judged AS
WITH onsets AS (
    SELECT stay_id, min(sirs_moments.time) AS time
    FROM sirs_moments
    ASOF JOIN suspicions USING (stay_id, time)
    WHERE sirs_moments.time <= suspicions.time + hours('sirs_after_suspicion_hours')
    GROUP BY stay_id
),

evidence AS (
    SELECT DISTINCT ON (sirs_moments.stay_id)
        sirs_moments.*,
        suspicions.time AS suspicion_time,
        suspicions.* EXCLUDE (stay_id, time, known_time)
    FROM sirs_moments
    SEMI JOIN onsets USING (stay_id, time)
    JOIN suspicions
        ON sirs_moments.stay_id = suspicions.stay_id
        AND sirs_moments.time BETWEEN suspicions.time AND suspicions.time + hours('sirs_after_suspicion_hours')
    ORDER BY sirs_moments.stay_id, suspicions.precise DESC, suspicions.time
),

first_suspicions AS (
    SELECT stay_id, min(time) AS first_suspicion, min(known_time) AS suspicion_known
    FROM suspicions
    JOIN stays USING (stay_id)
    WHERE time <= coalesce(followup_end, TIMESTAMP 'infinity')
    GROUP BY stay_id
),

first_sirs_times AS (
    SELECT stay_id, min(time) AS first_sirs FROM sirs_moments GROUP BY stay_id
)

SELECT
    stay_id,
    evidence.time IS NOT NULL AS outcome,
    evidence.time AS onset,
    evidence.precise AS onset_precise,
    evidence.* EXCLUDE (stay_id, time, precise),
    first_suspicion,
    suspicion_known,
    first_sirs,
    CASE
        WHEN has_prescriptions IS NOT true THEN 'the admission has no prescriptions'
        WHEN first_suspicion < intime - hours('suspicion_before_entry_hours')
            THEN format('infection suspected over {:g} h before ICU entry', getvariable('suspicion_before_entry_hours')::DOUBLE)
    END AS unknown,
    outcome AS never_control
FROM stays
LEFT JOIN evidence USING (stay_id)
LEFT JOIN first_suspicions USING (stay_id)
LEFT JOIN first_sirs_times USING (stay_id);
