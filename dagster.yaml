# Copied into each study's Dagster home, where it can be edited.
telemetry:
  enabled: false
nux:
  enabled: false
