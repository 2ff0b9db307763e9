"""Networks that read a sample as a grid of time bins."""
