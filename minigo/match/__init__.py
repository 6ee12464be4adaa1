"""Games between two players, and their score."""
