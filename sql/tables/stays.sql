-- A hospital's own stays. Events name their stay, so each stay is linked as a patient of its own.
-- A death that the file places outside the admission is no death in hospital.
INSERT INTO source_stays BY NAME
SELECT
    row_number() OVER (ORDER BY stay_id) AS patient_key,
    stay_id,
    coalesce(subject_id, stay_id) AS subject_id,
    CASE
        WHEN age.number IS NULL THEN age_at(intime, birth_date)
        WHEN age.number >= 90 OR regexp_full_match(age.text, '> *89') THEN 90
        WHEN regexp_matches(age.text, '^< *[0-9]') THEN ceil(age.number) - 1
        ELSE floor(age.number)
    END AS age,
    gender_in(gender) AS gender,
    min(site) OVER (PARTITION BY lower(site)) AS site,
    intime,
    outtime,
    CASE WHEN truth(raw_stays.died_in_hospital) IS NOT false THEN death_time END AS death_time,
    coalesce(
        truth(raw_stays.died_in_hospital),
        CASE WHEN death_time IS NOT NULL THEN true WHEN $no_time_is_survival THEN false END
    ) AS died_in_hospital
FROM raw_stays
