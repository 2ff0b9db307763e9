-- The first time in the stay at which SIRS is met, with or without infection.
CREATE TEMP TABLE judged AS
WITH onsets AS (
    SELECT stay_id, min(time) AS time FROM sirs_moments GROUP BY stay_id
)

SELECT
    stay_id,
    time IS NOT NULL AS outcome,
    time AS onset,
    CASE WHEN outcome THEN true END AS onset_precise,
    evidence.* EXCLUDE (stay_id, time),
    NULL::VARCHAR AS unknown,
    outcome AS never_control
FROM stays
LEFT JOIN (FROM sirs_moments SEMI JOIN onsets USING (stay_id, time)) AS evidence USING (stay_id);
