"""From ICU source files to cohorts, models and a report."""
