-- The setting that keeps only the onsets that have a time of day.
UPDATE judged SET unknown = 'the onset rests on a date with no time'
WHERE getvariable('precise_onsets_only') AND unknown IS NULL AND NOT onset_precise;
