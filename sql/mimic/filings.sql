-- For each admission, those under which its rows may be filed: itself, and the patient's others that overlap it.
CREATE TEMP TABLE filings AS
WITH spans AS (
    SELECT
        subject_id,
        hadm_id,
        least(admittime, min(intime), dischtime, deathtime) AS first_time,
        greatest(dischtime, max(outtime), deathtime) AS last_time
    FROM mimic_admissions
    LEFT JOIN mimic_stays USING (subject_id, hadm_id)
    -- A donor's second admission only repeats the death of the first.
    WHERE is_organ_donor IS NOT true
    GROUP BY subject_id, hadm_id, admittime, dischtime, deathtime
)

SELECT hadm_id, hadm_id AS filed_under FROM mimic_admissions
UNION
SELECT own.hadm_id, other.hadm_id
FROM spans AS own
JOIN spans AS other USING (subject_id)
WHERE own.first_time < other.last_time AND other.first_time < own.last_time;
