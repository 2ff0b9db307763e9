"""PAVE: pattern attention with value embedding (Kamal et al., 2020)."""
