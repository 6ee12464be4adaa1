"""SGF. `writing` needs only a finished game; `reading` takes files as Go programs save them."""

from minigo.sgf.writing import dumps

__all__ = ["dumps"]
