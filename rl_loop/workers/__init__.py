"""Self-play workers: what one does, where they run, and how the loop supplies and follows them."""
