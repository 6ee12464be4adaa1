"""The trunk's forward and backward passes for training on a CPU. `trunk.Trunk` is the way in."""
