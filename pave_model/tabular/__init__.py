"""Models that read a sample as one row of per-variable summaries."""
