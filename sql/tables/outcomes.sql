-- One task's outcomes, from `listed` (stay_id, outcome, onset). Of several onsets in a stay, the first counts.
-- As with deaths, a timed onset well after ICU exit is unknown: its empty window would give it away.
CREATE OR REPLACE TEMP TABLE judged_outcomes AS
WITH firsts AS (
    SELECT stay_id, bool_or(outcome) AS outcome, min(onset) FILTER (outcome) AS onset
    FROM listed
    GROUP BY stay_id
)

SELECT
    stay_id,
    coalesce($timed AND onset > outtime + INTERVAL 2 HOUR, false) AS is_late,
    CASE
        WHEN is_late THEN NULL
        WHEN firsts.stay_id IS NOT NULL THEN firsts.outcome
        WHEN $unlisted_are_free THEN false
    END AS outcome,
    onset
FROM source_stays
LEFT JOIN firsts USING (stay_id)
