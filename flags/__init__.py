"""Every flag, the presets, and the way from a command line to configuration objects.

Programs need none of it: they build the configs themselves, or give flags to `rl_loop.learn`.
"""

__all__ = []
