"""Models for other programs: a SavedModel, an ONNX file, or a library that XLA compiles."""

FORMATS = ("savedmodel", "aot", "onnx")
