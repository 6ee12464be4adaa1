"""What `minigo review` makes of a review: a table, JSON and a page."""
