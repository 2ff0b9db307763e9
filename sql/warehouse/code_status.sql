-- Code status, linked to stays as measurements are. Of several at one time, the most limiting counts.
CREATE TEMP TABLE checked_code_status AS
SELECT
    linking.stay_id,
    noted.time,
    noted.status,
    CASE
        WHEN noted.dropped_by IS NOT NULL THEN noted.dropped_by
        WHEN linking.stay_id IS NULL OR noted.time > linking.followup_end THEN 'outside every stay'
        WHEN row_number() OVER (
            PARTITION BY noted.patient_key, noted.time, noted.dropped_by
            ORDER BY list_position(['comfort_measures', 'do_not_resuscitate', 'full_code'], noted.status)
        ) > 1 THEN 'merged with another at the same time'
    END AS dropped_by
FROM source_code_status AS noted
LEFT JOIN linking
    ON noted.patient_key = linking.patient_key
    AND noted.time >= linking.territory_start
    AND noted.time < linking.territory_end;

INSERT INTO code_status
SELECT stay_id, time, status FROM checked_code_status WHERE dropped_by IS NULL ORDER BY stay_id, time;

INSERT INTO quality FROM tally('code_status', 'checked_code_status');
