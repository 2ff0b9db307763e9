"""One module for each asset, with a `build` function that needs no Dagster."""
