-- How both challenges code a patient. One hospital writes 100 for everyone of 90 and over.
CREATE TEMP MACRO completed_years(age) AS CASE WHEN age BETWEEN 0 AND 400 THEN least(floor(age), 90) END;
CREATE TEMP MACRO gender_of(code) AS CASE code WHEN 0 THEN 'F' WHEN 1 THEN 'M' END;
