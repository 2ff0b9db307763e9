-- Each variable of each sample in brief. Needs: streams and labelled (sample_id, label).
CREATE OR REPLACE TEMP TABLE by_sample AS
SELECT summary.*, label
FROM (
    SELECT
        sample_id,
        variable,
        min(value) AS lowest,
        arg_min(value, time) AS first,
        max(value) AS highest,
        bool_and(value = 0 OR value = 1) AS is_flag
    FROM streams
    GROUP BY ALL
) AS summary
JOIN labelled USING (sample_id);
