"""A run on disk: its folders, its state and metrics, its queue of games, and pruning them."""
