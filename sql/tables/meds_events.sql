-- All other codes, in the form of `long_events`. A fact with no time holds at the entry of each stay.
-- `other_codes` gives each the unit that it ends in, and `coded_texts` the numbers that rows hold as text.
CREATE TEMP VIEW long_events AS
SELECT
    listed.subject_id AS patient_key,
    coalesce(time, intime) AS time,
    day_end,
    coalesce(is_dated, false) AS is_dated,
    available_time,
    available_day_end,
    available_is_dated,
    if(getvariable('has_mimic_items') AND is_lab, 3600e6, 0)::BIGINT AS delay,
    NULL::BOOLEAN AS is_billing,
    code AS variable,
    coalesce(unit, code_unit) AS unit,
    {
        number: coalesce(numeric_value, coded_texts.number),
        text: if(numeric_value IS NULL AND is_bare IS NOT true, text_value, NULL)
    } AS value
FROM coded AS listed
JOIN (SELECT *, is_lab_item(item_of(code)) AS is_lab FROM other_codes) USING (code)
LEFT JOIN source_stays ON if(time IS NULL, listed.subject_id, NULL) = patient_key
LEFT JOIN coded_texts ON if(numeric_value IS NULL, text_value, NULL) = coded_texts.text;
