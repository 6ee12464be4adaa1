"""The queues of `preprocessing.bigtable`, under the module name that Minigo's scripts import."""

from preprocessing.bigtable import GameQueue, set_fresh_watermark

__all__ = ["GameQueue", "set_fresh_watermark"]
