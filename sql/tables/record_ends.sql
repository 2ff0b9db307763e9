-- With no time of ICU exit, a stay is followed to its last row.
UPDATE source_stays SET outtime = last_time
FROM (SELECT patient_key, max(time) AS last_time FROM row_times GROUP BY patient_key) AS records
WHERE source_stays.patient_key = records.patient_key;
