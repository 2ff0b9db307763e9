-- Cuts each patient's time into territories that do not overlap, so that a measurement belongs to one stay.
-- A territory starts 6 h before ICU entry (inclusive) and lasts until the next one starts (exclusive).
-- Time that an earlier stay is still following, its last instant included, stays with that stay.
-- Only the part of a territory up to followup_end (inclusive) gives events.
CREATE TEMP TABLE linking AS
WITH followed AS (
    SELECT stay_id, patient_key, intime, least(outtime, death_time) AS followup_end
    FROM source_stays
),

started AS (
    SELECT
        *,
        greatest(
            intime - INTERVAL 6 HOUR,
            max(followup_end) OVER earlier + INTERVAL 1 MICROSECOND,
            -- An earlier stay with no end keeps at least its entry.
            max(intime) OVER earlier + INTERVAL 1 MICROSECOND
        ) AS territory_start
    FROM followed
    WINDOW earlier AS (
        PARTITION BY patient_key ORDER BY intime, followup_end DESC, stay_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
)

SELECT
    row_number() OVER (ORDER BY stay_id)::INTEGER AS stay_key,
    stay_id,
    patient_key,
    followup_end,
    territory_start,
    lead(territory_start, 1, TIMESTAMP 'infinity') OVER (
        PARTITION BY patient_key ORDER BY intime, followup_end DESC, stay_id
    ) AS territory_end
FROM started;
