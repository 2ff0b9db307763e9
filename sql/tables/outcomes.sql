-- One task's outcomes, from `listed` (stay_id, outcome, onset_time, day_end). Of several onsets, the first counts.
-- A case that is filed under one stay counts for the patient's stays that overlap it, or in which its onset falls.
-- A dated onset lies in the part of its day that the stay covers.
-- As with deaths, an onset well after ICU exit makes no case: its empty window would give it away.
INSERT INTO outcomes
WITH cases AS (
    SELECT
        own.stay_id,
        CASE WHEN own.intime < day_end THEN greatest(onset_time, own.intime) ELSE onset_time END AS earliest,
        CASE
            WHEN day_end IS NOT NULL
                THEN least(day_end - INTERVAL 1 MICROSECOND, CASE WHEN own.outtime >= earliest THEN own.outtime END)
        END AS latest,
        coalesce(getvariable('ends_at_exit') AND earliest > own.outtime + INTERVAL 2 HOUR, false) AS is_late
    FROM listed
    JOIN source_stays AS filed USING (stay_id)
    JOIN source_stays AS own USING (subject_id)
    WHERE outcome AND (
        own.stay_id = filed.stay_id OR getvariable('has_calendar') AND (
            (own.intime < filed.outtime AND filed.intime < own.outtime)
            OR (own.intime <= coalesce(day_end - INTERVAL 1 MICROSECOND, onset_time) AND onset_time <= own.outtime)
        )
    )
),

firsts AS (
    SELECT
        stay_id,
        min(earliest) AS onset,
        min(coalesce(latest, earliest)) AS at_the_latest,
        CASE WHEN at_the_latest > onset OR count(latest) = count(earliest) THEN at_the_latest END AS onset_latest,
        bool_and(is_late) AS is_late
    FROM cases
    GROUP BY stay_id
),

stated AS (
    SELECT stay_id, bool_or(outcome) AS outcome FROM listed GROUP BY stay_id
)

SELECT
    stay_id,
    getvariable('task'),
    CASE
        WHEN firsts.stay_id IS NOT NULL THEN nullif(NOT is_late, false)
        WHEN stated.stay_id IS NOT NULL THEN stated.outcome
        WHEN getvariable('unlisted_are_free') THEN false
    END,
    onset,
    onset_latest
FROM source_stays
LEFT JOIN firsts USING (stay_id)
LEFT JOIN stated USING (stay_id)
ORDER BY stay_id;
