"""Errors that a user can fix. Each message is one sentence that names the cause."""


class ModelError(Exception):
    """The data, the settings or a saved model cannot be used as given."""


class TooFewSamples(ModelError):
    """The cohort is too small to train on."""
