"""Slow and plain versions of the kernels, which share no code with them."""
