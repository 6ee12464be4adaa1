"""Measurements of speed, for `minigo benchmark` and the benchmark flags of `train`."""
