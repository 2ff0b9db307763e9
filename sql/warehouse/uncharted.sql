-- The stays that could have been charted, and how many of them have no heart rate or, elsewhere, no event at all.
SELECT count(*), count(*) FILTER (exclusion = 'no charted heart rate' OR stay_key NOT IN (SELECT stay_key FROM charted))
FROM stays
JOIN (SELECT stay_id, stay_key FROM linking) USING (stay_id)
WHERE coalesce(followup_end > intime, true)
