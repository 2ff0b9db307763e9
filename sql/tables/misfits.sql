-- Names and units under which a concept's values look as if they were in another unit: most are impossible or,
-- with no unit stated, are five times off the normal range. A few patients can be that ill, so ten are needed.
-- Temperatures are told from Fahrenheit by value, in the cleaning.
WITH scaled AS (
    SELECT
        written, spellings.unit AS written_unit, is_stated, patient_key, concepts.*,
        value.number * factor AS number,
        if(concepts.unit = 'C' AND number > plausible_high, (number - 32) / 1.8, number) AS scaled
    FROM long_events
    JOIN spellings ON long_events.variable = spellings.written AND coalesce(long_events.unit, '') = spellings.unit
    JOIN concepts ON concepts.variable = spellings.variable
    WHERE value.number <> 0 AND coalesce(plausible_low, plausible_high, normal_low, normal_high) IS NOT NULL
),

shares AS (
    SELECT
        written, written_unit, variable, unit, is_stated,
        count(DISTINCT patient_key) AS patients,
        avg(coalesce(scaled < plausible_low OR scaled > plausible_high, false)::INTEGER) AS impossible,
        avg(coalesce(scaled < normal_low / 5 OR scaled > normal_high * 5, false)::INTEGER) AS far_off
    FROM scaled
    GROUP BY ALL
)

SELECT written, variable, unit
FROM shares
WHERE patients >= 10 AND (impossible > 0.5 OR (far_off > 0.75 AND NOT is_stated))
ORDER BY ALL
