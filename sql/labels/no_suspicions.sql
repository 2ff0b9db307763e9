-- SIRS alone needs no suspicions of infection: values only expire between measurements, so SIRS cannot start there.
CREATE TEMP TABLE suspicions (stay_id VARCHAR, time TIMESTAMP);
