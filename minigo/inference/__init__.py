"""Runs the network on a CPU without TensorFlow."""
