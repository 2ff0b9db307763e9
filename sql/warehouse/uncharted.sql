-- The stays that could have been charted, those with no heart rate or no event at all, and how many of those
-- point to a cut-off file. Where not every stay need be charted, that is the ones after the last charted stay in an
-- order that an export would have, unless most are missing.
WITH followed AS (
    SELECT
        stay_id,
        intime,
        (length(stay_id), stay_id) AS as_number,
        needs_heart_rate,
        stays.exclusion IS NOT DISTINCT FROM 'no charted heart rate'
            OR stay_key NOT IN (SELECT stay_key FROM charted) AS is_uncharted
    FROM stays
    JOIN (SELECT stay_id, stay_key FROM linking) USING (stay_id)
    JOIN (SELECT stay_id, needs_heart_rate FROM source_stays) USING (stay_id)
    WHERE coalesce(followup_end > intime, true)
),

last_charted AS (
    SELECT max(stay_id) AS last_id, max(as_number) AS last_number, max(intime) AS last_entry
    FROM followed
    WHERE NOT is_uncharted
)

SELECT
    count(*) AS stays,
    count(*) FILTER (is_uncharted) AS uncharted,
    CASE
        WHEN bool_or(needs_heart_rate) OR 2 * uncharted >= stays THEN uncharted
        ELSE greatest(
            count(*) FILTER (stay_id > last_id),
            count(*) FILTER (as_number > last_number),
            count(*) FILTER (intime > last_entry)
        )
    END
FROM followed, last_charted
