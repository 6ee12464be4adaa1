"""The learning loop, its workers and its arena, and the command line."""
