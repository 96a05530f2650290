"""The trainer's own errors."""

from swincap.errors import SwincapError


class DataError(SwincapError):
    """A caption file, a folder of photos or a file of word vectors cannot be used."""


class TrainingError(SwincapError):
    """A run cannot go on."""
