"""Self-play workers: what one does (`producer`), and how they run on this machine (`local`)."""
