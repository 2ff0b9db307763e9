"""Figures with intervals, from the saved predictions of a cross-validation. Needs no torch."""
