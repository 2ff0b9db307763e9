"""Explanations for any model: Shapley values, the ranking of patterns, and their faithfulness."""
