-- What tells a stay's patient again in other files, without its ids in the clear: digests of those, and of each
-- variable's first values, which outlast new ids and shifted dates. Needs: known_stays and $variables.
WITH firsts AS (
    SELECT stay_id, variable, min_by(value::FLOAT, time, 6) AS first_values
    FROM events
    SEMI JOIN known_stays USING (stay_id)
    WHERE value IS NOT NULL AND variable IN (SELECT unnest($variables::VARCHAR []))
    GROUP BY ALL
),

series AS (
    SELECT
        stay_id,
        list(
            {variable: variable, digest: md5_number_lower(first_values::VARCHAR), size: list_unique(first_values)}
            ORDER BY variable
        ) AS series
    FROM firsts
    GROUP BY stay_id
)

SELECT
    stay_id,
    md5_number_lower(subject_id) AS patient,
    md5_number_lower(stay_id) AS stay,
    md5_number_lower(date_trunc('minute', intime)::VARCHAR) AS entry,
    age,
    year(intime) - age AS birth_year,
    gender,
    series
FROM known_stays
LEFT JOIN series USING (stay_id)
ORDER BY stay
