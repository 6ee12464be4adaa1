"""A real loop among simulated workers, with a stand-in for its trainer."""
