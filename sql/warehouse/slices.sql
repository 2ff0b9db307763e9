-- Runs of stays with about slice_rows measurements each. Merging and sorting one at a time stays in memory.
CREATE TEMP TABLE charted AS
SELECT stay_key, sum(count(*)) OVER (ORDER BY stay_key) // getvariable('slice_rows') AS slice
FROM checked
WHERE dropped_by IS NULL
GROUP BY stay_key;

CREATE TEMP TABLE slices AS SELECT min(stay_key) AS first_stay, max(stay_key) AS last_stay FROM charted GROUP BY slice;

CREATE TEMP TABLE kept_in_slices (variable_key INTEGER, rows BIGINT);
