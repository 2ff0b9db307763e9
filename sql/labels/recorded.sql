-- An outcome that the source records itself, taken as it is.
-- As with a death on the ward, an onset after ICU exit leaves a known negative who is never a matched control.
CREATE TEMP TABLE judged AS
SELECT
    stay_id,
    coalesce(outcomes.outcome, CASE WHEN outcomes.onset IS NOT NULL THEN false END) AS outcome,
    CASE WHEN outcomes.outcome THEN outcomes.onset END AS onset,
    CASE WHEN outcomes.outcome THEN outcomes.onset_latest END AS onset_latest,
    CASE WHEN outcomes.outcome AND outcomes.onset IS NOT NULL THEN outcomes.onset_latest IS NULL END AS onset_precise,
    CASE WHEN outcomes.outcome IS NULL AND outcomes.onset IS NULL THEN 'not recorded by the source' END AS unknown,
    coalesce(outcomes.outcome, outcomes.onset IS NOT NULL) AS never_control
FROM stays
LEFT JOIN (FROM outcomes WHERE task = getvariable('task')) AS outcomes USING (stay_id);
