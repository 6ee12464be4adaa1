"""What the parts of the cluster benchmark report."""

from typing import NamedTuple


class Row(NamedTuple):
    """One measurement."""

    name: str
    per_second: float  # games
    remark: str
