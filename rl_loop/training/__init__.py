"""Training for the loop and for `train`: in this process or another Python, on files or tables."""
