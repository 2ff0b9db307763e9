-- Charted code status. CareVue cuts its words at 16 letters ('Do Not Resuscita', 'CPR Not Indicate').
-- An order not to intubate, alone, does not rule out resuscitation.
INSERT INTO source_code_status
SELECT
    subject_id,
    charttime,
    CASE
        WHEN regexp_matches(value, '^comfort', 'i') THEN 'comfort_measures'
        WHEN regexp_matches(value, '^(dnr|do not resus|cpr not)', 'i') THEN 'do_not_resuscitate'
        WHEN regexp_matches(value, '^(full code|dni|do not intub)', 'i') THEN 'full_code'
    END AS status,
    CASE WHEN error = 1 THEN 'flagged as an error' WHEN status IS NULL THEN 'no known status' END
FROM mimic_charts
WHERE itemid IN (SELECT itemid FROM mimic_items WHERE role = 'code_status');
