-- Variables that nearly every sample of one label has and nearly none of the other: label leakage, as a rule.
-- A variable of ones and zeros is a Boolean event by another spelling, so its zeros count as absent too.
-- Needs: by_sample, labelled (sample_id, label), $fewest and $nearly.
WITH sizes AS (
    SELECT count(*) FILTER (label = 1) AS cases, count(*) FILTER (label = 0) AS controls FROM labelled
),

counts AS (
    SELECT variable, count(*) FILTER (label = 1) AS in_cases, count(*) FILTER (label = 0) AS in_controls
    FROM by_sample
    GROUP BY variable
    UNION ALL
    SELECT variable, count(*) FILTER (highest = 1 AND label = 1), count(*) FILTER (highest = 1 AND label = 0)
    FROM by_sample
    GROUP BY variable
    HAVING bool_and(is_flag)
)

SELECT DISTINCT ON (variable) variable, in_cases, cases, in_controls, controls
FROM counts, sizes
WHERE cases >= $fewest AND (
    (controls > 0 AND in_cases / cases >= $nearly AND (controls - in_controls) / controls >= $nearly)
    OR (controls >= $fewest AND in_controls / controls >= $nearly AND (cases - in_cases) / cases >= $nearly)
)
ORDER BY ALL
