"""Playing one game against a person or a server, whichever interface they use."""
