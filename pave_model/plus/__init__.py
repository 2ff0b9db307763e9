"""PAVE+: a pattern model with smooth effects of single findings and pairs, fitted by their evidence."""
