-- Names and units under which a variable's values look as if they were in another unit. A few patients can be
-- that ill, so ten are needed. For a concept, most are impossible or, with no unit stated, five times off the
-- normal range. For a saved model, their median is outside what it saw, and twice off its median, or ten times
-- with a stated unit. Temperatures are told from Fahrenheit by value, in the cleaning.
WITH scaled AS (
    SELECT
        spellings.* EXCLUDE (variable), patient_key, concepts.*,
        value.number * factor + shift AS number,
        if(concepts.unit = 'C' AND number > plausible_high, (number - 32) / 1.8, number) AS scaled
    FROM split_events AS listed
    JOIN spellings ON listed.variable = spellings.written AND coalesce(listed.unit, '') = spellings.written_unit
    JOIN concepts ON concepts.variable = spellings.variable
    WHERE value.number <> 0
        AND coalesce(plausible_low, plausible_high, normal_low, normal_high, usual_middle) IS NOT NULL
),

shares AS (
    SELECT
        name, written_unit, variable, unit, is_stated, is_declared,
        count(DISTINCT patient_key) AS patients,
        avg(coalesce(scaled < plausible_low OR scaled > plausible_high, false)::INTEGER) AS impossible,
        avg(coalesce(scaled < normal_low / 5 OR scaled > normal_high * 5, false)::INTEGER) AS far_off,
        avg((usual_middle > 0 AND scaled > greatest(usual_high, usual_middle * if(is_stated, 10, 2)))::INTEGER) AS above,
        avg((usual_middle > 0 AND scaled < least(usual_low, usual_middle / if(is_stated, 10, 2)))::INTEGER) AS below
    FROM scaled
    GROUP BY ALL
)

SELECT name, variable, unit, NOT (impossible > 0.5 OR (far_off > 0.75 AND NOT is_stated)) AS is_only_new_to_the_model
FROM shares
WHERE patients >= 10 AND (NOT is_only_new_to_the_model OR (greatest(above, below) > 0.5 AND NOT is_declared))
ORDER BY ALL
