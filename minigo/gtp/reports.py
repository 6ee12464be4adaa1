"""The arguments and the output of the analysis commands, in Leela Zero's and KataGo's forms."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from minigo.errors import InputError
from minigo.game import BLACK, from_gtp, to_gtp
from minigo.gtp import protocol
from minigo.search.analysis import Candidate, Searcher


@dataclasses.dataclass
class Request:
    """The arguments of an analysis command."""

    is_kata: bool
    board_size: int
    colour: int
    bans: np.ndarray  # as `Searcher.start` takes them
    interval: float = 100  # centiseconds
    minmoves: int = 0
    maxmoves: int = 1000
    ownership: bool = False
    root_info: bool = False


def parse(words: Sequence[str], is_kata: bool, board_size: int, to_play: int) -> Request:
    """Reads `[colour] [centiseconds] [key value]...`."""
    request = Request(is_kata, board_size, to_play, np.zeros((2, board_size**2 + 1), np.int64))
    rest = iter(words)
    for index, word in enumerate(rest):
        if index == 0 and protocol.is_colour(word):
            request.colour = protocol.colour(word)
        elif index <= 1 and word[0].isdigit():
            request.interval = protocol.number(word)
        elif word == "interval":
            request.interval = protocol.number(next(rest, ""))
        elif word == "minmoves" or (is_kata and word == "maxmoves"):
            setattr(request, word, protocol.integer(next(rest, "")))
        elif word in ("avoid", "allow"):
            _restrict(request, word == "allow", rest)
        elif is_kata and word in ("ownership", "rootInfo"):
            value = next(rest, "").lower()
            if value not in ("true", "false"):
                raise InputError(f"syntax error: {word} takes true or false")
            setattr(request, "root_info" if word == "rootInfo" else word, value == "true")
        else:
            raise InputError(f"unknown option {word[:40]!r}")
    return request


def _restrict(request: Request, allow: bool, words: Iterator[str]) -> None:
    bans = request.bans[int(protocol.colour(next(words, "")) != BLACK)]
    named = np.zeros(len(bans), bool)
    for vertex in next(words, "").rstrip(",").split(","):
        if vertex.lower() != "resign":
            named[from_gtp(vertex, request.board_size)] = True
    np.maximum(bans, protocol.integer(next(words, "")) * (named != allow), out=bans)


def describe(analysis: Searcher, request: Request) -> str:
    """One line with every candidate. It is empty if there is none."""
    moves = analysis.candidates(max(1, request.minmoves))[: max(1, request.maxmoves)]
    parts = []
    for order, move in enumerate(moves):
        line = [to_gtp(action, request.board_size) for action in move.line]
        chances = {
            "winrate": _chance(move.value),
            "prior": move.prior,
            "lcb": _chance(move.value_low),
        }
        if request.is_kata:
            figures = _kata_figures(move) + f" prior {move.prior:.6f} lcb {chances['lcb']:.6f}"
        else:
            scaled = (f"{name} {round(10000 * chance)}" for name, chance in chances.items())
            figures = f"visits {move.visits} {' '.join(scaled)}"
        parts.append(f"info move {line[0]} {figures} order {order} pv {' '.join(line)}")
    if parts and request.root_info:
        parts.append(f"rootInfo {_kata_figures(analysis.root())}")
    if parts and request.ownership:
        parts.append(f"ownership {' '.join(f'{owner:.4f}' for owner in analysis.ownership())}")
    return " ".join(parts)


def _chance(value: float) -> float:
    return min(1.0, max(0.0, (1 + value) / 2))


def _kata_figures(move: Candidate) -> str:
    return (
        f"visits {move.visits} utility {move.utility:.6f} winrate {_chance(move.value):.6f} "
        f"scoreMean {move.lead:.3f} scoreStdev {move.lead_deviation:.3f} scoreLead {move.lead:.3f}"
    )


class Reporter:
    """The output of one analysis command.

    Begins the reply at once, and then writes a line for each interval.
    """

    def __init__(self, analysis: Searcher, request: Request, write: Callable[[str], None]) -> None:
        self._analysis = analysis
        self._request = request
        self._write = write
        self._last = time.monotonic()
        write("")

    def if_due(self) -> None:
        if time.monotonic() - self._last >= max(1, self._request.interval) / 100:
            self.now()

    def now(self) -> None:
        self._write(describe(self._analysis, self._request))
        self._last = time.monotonic()
