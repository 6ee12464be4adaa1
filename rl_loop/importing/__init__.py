"""`minigo import_sgf`: from collections of SGF games to shards, on all cores."""
