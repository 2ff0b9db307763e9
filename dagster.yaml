# Copied into each study's Dagster home, where it can be edited.
telemetry:
  enabled: false
nux:
  enabled: false
# A backfill in the UI would otherwise start ten trainings at once.
concurrency:
  runs:
    max_concurrent_runs: 3
retention:
  sensor:
    purge_after_days:
      skipped: 1
