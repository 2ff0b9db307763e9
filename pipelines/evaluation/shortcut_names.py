"""The shortcut baselines by name, for the pages, which need none of the libraries that fit them."""

LAST_VALUE = "last_value"

TITLES = {
    "demographics_and_time": "Demographics and elapsed time",
    "measurement_counts": "Measurement counts",
    "sirs_count": "SIRS count",
    "infection_suspected": "Infection already suspected",
    LAST_VALUE: "Last value carried forward",
}
