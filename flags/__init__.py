"""Every flag, the presets, and the way from a command line to configuration objects."""
