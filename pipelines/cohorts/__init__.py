"""Samplers, matching and event streams."""
