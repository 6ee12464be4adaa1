"""What the report, the review and `minigo play` share: the board, the graph and templates."""
