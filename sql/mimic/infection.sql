-- Cultures and systemic antibacterials, the two halves of a suspicion of infection.
-- The words that decide are in infection_terms.csv, and the items of timed doses in mimic_items.csv.

-- A file has millions of rows but few spellings, so each spelling is matched once.
CREATE TEMP TABLE term_matches AS
WITH spellings (role, spelling) AS (
    SELECT DISTINCT 'not_culture', spec_type_desc FROM mimic_cultures
    UNION ALL
    SELECT DISTINCT 'not_culture_test', test_name FROM mimic_cultures
    UNION ALL
    SELECT DISTINCT 'local_route', route FROM mimic_orders
    UNION ALL
    SELECT unnest(['antibacterial', 'local_form']), drug FROM (SELECT DISTINCT drug FROM mimic_orders)
),

patterns AS (
    SELECT role, string_agg(pattern, '|') AS pattern FROM infection_terms GROUP BY role
)

SELECT role, spelling FROM spellings JOIN patterns USING (role) WHERE regexp_matches(lower(spelling), pattern);

CREATE TEMP MACRO is_term(text, wanted_role) AS
text IN (SELECT spelling FROM term_matches WHERE role = wanted_role);

CREATE TEMP TABLE checked_cultures AS
SELECT
    hadm_id,
    coalesce(charttime, chartdate) AS time,
    charttime IS NOT NULL AS timed,
    spec_type_desc AS specimen,
    CASE
        WHEN unfit IS NOT NULL THEN unfit
        WHEN hadm_id IS NULL OR time IS NULL THEN 'no admission or no date'
        -- A culture has a row for each organism and each drug tested against it.
        WHEN row_number() OVER (PARTITION BY hadm_id, charttime, chartdate, spec_type_desc, unfit) > 1
            THEN 'repeat'
    END AS dropped_by
FROM (
    SELECT
        *,
        CASE
            WHEN is_term(spec_type_desc, 'not_culture') OR is_term(test_name, 'not_culture_test')
                THEN 'screening swab or not a culture'
            WHEN regexp_matches(coalesce(org_name, comments), '^cancell?ed|test cancell?ed', 'i') THEN 'cancelled'
        END AS unfit
    FROM mimic_cultures
);

CREATE TEMP TABLE checked_antibiotics AS
WITH doses AS (
    SELECT
        hadm_id,
        starttime AS time,
        true AS timed,
        label AS drug,
        CASE WHEN lower(statusdescription) = 'rewritten' THEN 'rewritten' END AS dropped_by
    FROM mimic_doses
    JOIN mimic_items USING (itemid)
),

dosed_days AS (
    SELECT DISTINCT hadm_id, time::DATE AS day FROM doses WHERE dropped_by IS NULL
),

orders AS (
    SELECT
        ordered.hadm_id,
        time,
        timed,
        drug,
        CASE
            WHEN is_voided THEN 'stopped before it started'
            WHEN is_term(route, 'local_route') OR is_term(drug, 'local_form') THEN 'not systemic'
            WHEN NOT timed AND dosed_days.day IS NOT NULL THEN 'replaced by a timed dose'
        END AS dropped_by
    FROM mimic_orders AS ordered
    LEFT JOIN dosed_days ON ordered.hadm_id = dosed_days.hadm_id AND time::DATE = dosed_days.day
    WHERE is_term(drug, 'antibacterial')
)

SELECT * REPLACE (if(hadm_id IS NULL OR time IS NULL, 'no admission or no date', dropped_by) AS dropped_by)
FROM (FROM doses UNION ALL FROM orders);

-- A row serves its own admission, and those of the patient that overlap it.
CREATE TEMP MACRO in_each_admission(checked) AS TABLE
SELECT filings.hadm_id, kept.* EXCLUDE (hadm_id, dropped_by)
FROM query_table(checked) AS kept
JOIN filings ON kept.hadm_id = filings.filed_under
WHERE dropped_by IS NULL
ORDER BY ALL;

INSERT INTO cultures FROM in_each_admission('checked_cultures');
INSERT INTO quality FROM tally('cultures', 'checked_cultures');

INSERT INTO antibiotics FROM in_each_admission('checked_antibiotics');
INSERT INTO quality FROM tally('antibiotics', 'checked_antibiotics');
