"""Made-up ICU records in the formats of real sources, for the demo, tests and benchmarks."""
