-- The source's stays, with what only the cleaned measurements can tell.
INSERT INTO stays BY NAME
WITH heart_rates AS (
    SELECT stay_key, max(time) AS last_time, bool_or(dropped_by IS NULL) AS any_in_followup
    FROM checked
    WHERE variable_key = (SELECT variable_key FROM concepts WHERE variable = 'heart_rate')
        AND (dropped_by IS NULL OR dropped_by = 'outside every stay'::cleaning_rule)
    GROUP BY stay_key
)

SELECT
    source_stays.* EXCLUDE (patient_key, died_in_any_admission, exclusion, needs_heart_rate),
    linking.followup_end,
    heart_rates.last_time AS last_heart_rate_time,
    bool_or(coalesce(died_in_any_admission OR died_in_hospital OR death_time IS NOT NULL, false))
        OVER (PARTITION BY subject_id) AS ever_died_in_hospital,
    coalesce(
        source_stays.exclusion,
        CASE WHEN needs_heart_rate AND heart_rates.any_in_followup IS NOT true THEN 'no charted heart rate' END
    ) AS exclusion
FROM source_stays
JOIN linking USING (stay_id)
LEFT JOIN heart_rates USING (stay_key)
ORDER BY source_stays.stay_id;
