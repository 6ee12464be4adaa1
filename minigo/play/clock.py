"""One player's clock, and how much of it a move may take."""

import dataclasses
import math

# However full the board, captures may reopen it.
_MIN_MOVES_LEFT = 12
_MOVES_FOR_EACH_EMPTY_POINT = 0.5


@dataclasses.dataclass(frozen=True)
class TimeControl:
    """The rules of a game's clock.

    Main time, and then either `stones` in each `period`, or a period for each move.
    """

    main: float = math.inf
    period: float = 0.0
    stones: int = 0
    is_byoyomi: bool = False  # Then a controller counts periods, and not stones.

    @classmethod
    def canadian(cls, main: float, period: float, stones: int) -> "TimeControl":
        """As `time_settings` means it: no period is sudden death, and no stones is no limit."""
        if period:
            return cls(main, period, stones) if stones else cls()
        return cls(main) if main else cls()


class Clock:
    """One player's clock. Keeps time itself, since a controller need not report it."""

    def __init__(self, control: TimeControl, lag: float) -> None:
        self._control = control
        self._lag = lag
        self._main, self._period, self._stones = control.main, control.period, control.stones

    def report(self, seconds: float, count: int) -> None:
        """Takes `time_left`, whose `count` is 0 in main time."""
        control = self._control
        if count == 0 and seconds == 0 and control.main == math.inf:
            return  # Some controllers say this of a game without a clock.
        if count == 0:
            self._main, self._period, self._stones = seconds, control.period, control.stones
        else:
            self._main, self._period = 0.0, seconds
            self._stones = 1 if control.is_byoyomi else count

    def budget(self, empty_points: int) -> float:
        """Seconds for the next move; infinite without a limit."""
        moves_left = max(_MIN_MOVES_LEFT, _MOVES_FOR_EACH_EMPTY_POINT * empty_points)
        overtime = self._period / self._stones if self._stones else 0.0
        return max(0.0, self._main / moves_left + overtime - self._lag)

    def spend(self, seconds: float) -> None:
        """Counts a move that took so long here."""
        over = seconds + self._lag - self._main
        self._main = max(0.0, -over)
        if over > 0 and self._stones:
            self._period, self._stones = max(0.0, self._period - over), self._stones - 1
            if not self._stones:
                self._period, self._stones = self._control.period, self._control.stones
