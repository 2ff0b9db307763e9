-- `text_parts` has a row for each measurement in a text, with its unit. Only a bound keeps its text.
CREATE TEMP VIEW split_events AS
SELECT long_events.* REPLACE (
    coalesce(part.name, variable) AS variable,
    coalesce(part.unit, long_events.unit) AS unit,
    {number: coalesce(part.number, value.number), text: if(part.is_bound IS false, NULL, value.text)} AS value
)
FROM long_events
LEFT JOIN text_parts AS part ON value.text = part.text AND variable = part.written;
