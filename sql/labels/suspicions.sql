-- Suspicion of infection: a culture with a systemic antibacterial shortly before or after it (both ends
-- inclusive), timed at the earlier of the two. Every stay gets all the suspicions of its admission.
--
-- Where either has only a date, they are paired by date and the suspicion is not precise. On one day, it is
-- timed at the one that has a time; across days, at the earlier one, which is the start of its day if it has none.
-- Nobody can know of it before the later of the two, nor of a dated one before its day has ended.
CREATE TEMP TABLE suspicions AS
WITH pairs AS (
    SELECT
        admission_id,
        cultures.timed AND antibiotics.timed AS precise,
        CASE
            WHEN NOT precise AND cultures.time::DATE = antibiotics.time::DATE
                THEN greatest(cultures.time, antibiotics.time)
            ELSE least(cultures.time, antibiotics.time)
        END AS suspected_at,
        greatest(
            cultures.time + to_days((NOT cultures.timed)::INTEGER),
            antibiotics.time + to_days((NOT antibiotics.timed)::INTEGER)
        ) AS known_at,
        cultures.time AS culture_time,
        cultures.specimen,
        antibiotics.time AS antibiotic_time,
        antibiotics.drug AS antibiotic
    FROM cultures
    JOIN antibiotics USING (admission_id)
    WHERE CASE
        WHEN cultures.timed AND antibiotics.timed THEN
            antibiotics.time BETWEEN cultures.time - hours('antibiotic_before_culture_hours')
            AND cultures.time + hours('antibiotic_after_culture_hours')
        ELSE
            antibiotics.time::DATE - cultures.time::DATE
            BETWEEN -ceil(getvariable('antibiotic_before_culture_hours') / 24)
            AND ceil(getvariable('antibiotic_after_culture_hours') / 24)
    END
),

-- One pair stands as the evidence for each time.
distinct_times AS (
    SELECT DISTINCT ON (admission_id, suspected_at)
        *, min(known_at) OVER (PARTITION BY admission_id, suspected_at) AS known_time
    FROM pairs
    ORDER BY admission_id, suspected_at, precise DESC, culture_time, antibiotic_time, specimen, antibiotic
)

SELECT stay_id, suspected_at AS time, known_time, precise, culture_time, specimen, antibiotic_time, antibiotic
FROM distinct_times
JOIN stays USING (admission_id);
