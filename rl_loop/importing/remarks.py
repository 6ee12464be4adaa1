"""Sums up what an import skipped or corrected, so that a large one stays readable."""

import collections
from collections.abc import Iterator

_NAMED = 10  # games for each reason


class Remarks:
    """Counts games by reason, and keeps a line on the first few of each."""

    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self._lines: dict[str, list[str]] = collections.defaultdict(list)

    def add(self, reason: str, line: str, is_routine: bool = False) -> None:
        """One example is enough of what `is_routine`."""
        self.counts[reason] += 1
        if self.counts[reason] <= (1 if is_routine else _NAMED):
            self._lines[reason].append(line)

    def lines(self, ending: str = "") -> Iterator[str]:
        for reason, lines in self._lines.items():
            yield from (line + ending for line in lines)
            if more := self.counts[reason] - len(lines):
                yield f"and {more:,} more like that ({reason})"

    def summary(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.counts.most_common())
