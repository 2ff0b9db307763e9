"""Dagster definitions and the launcher."""
