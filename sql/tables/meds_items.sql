-- The usual MEDS ETL writes both chart and lab rows as LAB//ITEM//UNIT, and times a lab at its draw.
INSERT INTO item_codes
WITH items AS (
    SELECT unnest(chart_items || lab_items) AS itemid, variable FROM concepts
    UNION ALL
    SELECT itemid, '' FROM mimic_items WHERE role IN ('code_status', 'specimen')
)

SELECT code, itemid, variable
FROM codes
JOIN items ON item_of(code) = itemid
WHERE NOT list_contains(getvariable('own_codes'), lower(code)) AND code NOT IN (SELECT code FROM roles);

CREATE TEMP VIEW item_rows AS
SELECT subject_id, itemid, time AS charttime, text_value AS value, numeric_value AS valuenum, available_time
FROM coded
JOIN item_codes USING (code);

CREATE TEMP VIEW mimic_charts AS SELECT *, NULL::BIGINT AS error FROM item_rows WHERE NOT is_lab_item(itemid);

CREATE TEMP VIEW mimic_labs AS SELECT *, available_time AS storetime FROM item_rows WHERE is_lab_item(itemid);
