"""PAVE+: a stronger pattern model."""
