"""What a reviewer asks of a cohort and its models."""
