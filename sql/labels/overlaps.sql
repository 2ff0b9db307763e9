-- An onset found in one stay counts for the patient's other stays that overlap that one, unless they ended before it.
-- `onset_from_stay` names the stay whose row holds the evidence.
ALTER TABLE judged ADD COLUMN onset_from_stay VARCHAR;

UPDATE judged
SET outcome = true, onset = found.onset, onset_precise = found.onset_precise, onset_from_stay = found.stay_id
FROM (
    SELECT DISTINCT ON (own.stay_id) own.stay_id AS shared_with, cases.stay_id, cases.onset, cases.onset_precise
    FROM stays AS own
    JOIN stays AS other ON own.subject_id = other.subject_id AND own.stay_id <> other.stay_id
    JOIN judged AS cases ON other.stay_id = cases.stay_id
    WHERE (own.intime < other.outtime OR own.intime <= cases.onset)
        AND other.intime < own.outtime AND cases.onset <= own.followup_end
        AND NOT EXISTS (FROM not_recorded WHERE need = 'calendar')
    ORDER BY own.stay_id, cases.onset, cases.stay_id
) AS found
WHERE judged.stay_id = found.shared_with AND (judged.onset IS NULL OR found.onset < judged.onset);
