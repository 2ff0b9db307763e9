-- An ICU exit or a death with only a date comes with that day's last row, so that the day's events are kept
-- and nobody is followed for longer than is known. Where the other of the two has a time that day, they coincide.
-- Needs: end_days (stay_id, exit_day_end, death_day_end), with null for an end that has a time, and row_times.
UPDATE source_stays
SET outtime = ends.outtime, death_time = ends.death_time, death_is_dated = ends.death_day_end IS NOT NULL
FROM (
    WITH dated AS MATERIALIZED (
        SELECT
            * REPLACE (
                -- An exit at the very midnight of a dated death is that date again.
                coalesce(exit_day_end, CASE WHEN outtime = death_time THEN death_day_end END) AS exit_day_end
            )
        FROM (SELECT stay_id, patient_key, intime, outtime, death_time FROM source_stays)
        JOIN end_days USING (stay_id)
        WHERE coalesce(end_days.exit_day_end, death_day_end) IS NOT NULL
    ),

    last_rows AS (
        SELECT
            stay_id,
            max(time) FILTER (time >= outtime AND time < exit_day_end) AS on_exit_day,
            max(time) FILTER (time >= death_time AND time < death_day_end) AS on_death_day
        FROM dated
        JOIN row_times USING (patient_key)
        GROUP BY stay_id
    )

    SELECT
        stay_id,
        death_day_end,
        greatest(
            dated.outtime,
            on_exit_day,
            CASE WHEN intime < exit_day_end THEN intime + INTERVAL 1 SECOND END,
            CASE WHEN dated.death_time < exit_day_end THEN dated.death_time END
        ) AS outtime,
        CASE
            WHEN death_day_end IS NULL THEN dated.death_time
            WHEN exit_day_end IS NULL AND dated.outtime >= dated.death_time AND dated.outtime < death_day_end
                THEN dated.outtime
            ELSE greatest(
                dated.death_time, on_death_day, CASE WHEN intime < death_day_end THEN intime + INTERVAL 1 SECOND END
            )
        END AS death_time
    FROM dated
    LEFT JOIN last_rows USING (stay_id)
) AS ends
WHERE source_stays.stay_id = ends.stay_id;
