-- SIRS alone needs no suspicions of infection: values only expire between measurements, so SIRS cannot start there.
CREATE TEMP TABLE suspicions AS SELECT stay_id, intime AS time FROM stays LIMIT 0;
