"""Models for other programs: a SavedModel, or a shared library that XLA compiles ahead of time."""

FORMATS = ("savedmodel", "aot")
