-- An outcome that the source records itself, taken as it is.
CREATE TEMP TABLE judged AS
SELECT
    stay_id,
    outcome,
    CASE WHEN outcome THEN outcomes.onset END AS onset,
    CASE WHEN outcome AND outcomes.onset IS NOT NULL THEN true END AS onset_precise,
    CASE WHEN outcome IS NULL THEN 'not recorded by the source' END AS unknown,
    outcome IS true AS never_control
FROM stays
LEFT JOIN (FROM outcomes WHERE task = getvariable('task')) AS outcomes USING (stay_id);
