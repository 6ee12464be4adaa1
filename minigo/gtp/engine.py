"""GTP's commands. Each is a method that takes its arguments as text, and returns its reply."""

import dataclasses
import inspect
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from minigo import board_mix, files, game, rule_sets, version
from minigo.architecture import NetworkConfig
from minigo.config import EngineConfig, SearchConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator
from minigo.game import BLACK, from_gtp, to_gtp
from minigo.go import handicap
from minigo.go.board import MAX_MOVES
from minigo.go.position import IllegalMoveError
from minigo.gtp import protocol, reports
from minigo.play.clock import TimeControl
from minigo.play.session import Session
from minigo.sgf import reading, writing

_COMMANDS: dict[str, Callable[..., str | None]] = {}
# Controllers send these while the opponent thinks. Any other command ends pondering.
_PASSING_REMARKS = ("time_left", "showboard", "cputime")

Method = TypeVar("Method", bound=Callable[..., Any])


def _command(method: Method) -> Method:
    """A name's prefix for its dialect, such as `kgs_`, is spelt with a hyphen."""
    dialect, _, rest = method.__name__.partition("_")
    has_dialect = dialect in ("gogui", "kata", "kgs", "lz", "minigo")
    _COMMANDS[f"{dialect}-{rest}" if has_dialect else method.__name__] = method
    return method


def _find(name: str) -> Callable[..., str | None] | None:
    """Hyphens and underscores count alike, as they did in Minigo."""
    wanted = name.replace("-", "_")
    return next((method for method in _COMMANDS.values() if method.__name__ == wanted), None)


class Engine:
    """A GTP engine: a `Session` behind text commands. The session explains `caps_readouts`.

    `warn` is told once of each board that is not among those that the model was `trained_on`.
    `prepare` is told once of every board, before any move on it is asked for.
    """

    def __init__(
        self,
        connection: protocol.Connection,
        evaluator: Evaluator,
        network: NetworkConfig,
        search: SearchConfig,
        config: EngineConfig,
        *,
        komi: float = 7.5,
        caps_readouts: bool = False,
        seed: int | None = None,
        log: Callable[[str], None] = lambda line: None,
        trained_on: Sequence[int] = (),
        warn: Callable[[str], None] = lambda line: None,
        prepare: Callable[[int], object] = lambda board_size: None,
    ) -> None:
        self._connection = connection
        self._log = log
        self._session = Session(
            evaluator,
            network.board_size,
            search,
            config,
            komi=komi,
            fixed_size=network.fixed_size,
            caps_readouts=caps_readouts,
            seed=seed,
        )
        self._game = self._session.game
        self._trained_on = tuple(trained_on) or (network.board_size,)
        self._warn = warn
        self._prepare = prepare
        self._boards_met: set[int] = set()
        self._meet_board()
        self._awaits_reply = False  # from the opponent, to a move of the engine's

    def serve(self) -> None:
        """Answers commands until `quit` or the end of the input."""
        for command in self._connection.commands():
            self._awaits_reply &= command.name in _PASSING_REMARKS
            try:
                reply = self._carry_out(command)
            except InputError as error:
                self._connection.reply(" ".join(str(error).split()), success=False)
                continue
            self._connection.reply(reply or "")
            if command.name == "quit":
                return
            if self._awaits_reply:
                self._session.ponder(should_stop=lambda: self._connection.has_input)

    def _carry_out(self, command: protocol.Command) -> str | None:
        if command.too_long:
            raise InputError(f"the line is longer than {protocol.MAX_LINE_BYTES >> 10} KiB")
        method = _find(command.name)
        if method is None:
            raise InputError("unknown command")
        try:
            inspect.signature(method).bind(self, *command.arguments)
        except TypeError as error:
            raise InputError(f"syntax error: {error}") from None
        return method(self, *command.arguments)

    @property
    def _size(self) -> int:
        return self._session.board_size

    def _meet_board(self) -> None:
        if self._size in self._boards_met:
            return
        self._boards_met.add(self._size)
        self._prepare(self._size)
        if doubt := board_mix.doubt(self._trained_on, self._size):
            self._warn(doubt)

    def _vertices(self, actions: Iterable[int]) -> str:
        return " ".join(to_gtp(action, self._size) for action in actions)

    # About the engine.

    @_command
    def protocol_version(self) -> str:
        return "2"

    @_command
    def name(self) -> str:
        return "minigo"

    @_command
    def version(self) -> str:
        # Lizzie reads this as Leela Zero's version, and 0.17 is the one whose analysis we speak.
        return f"0.17.0+minigo.{version.current()}"

    @_command
    def known_command(self, name: str) -> str:
        return "true" if _find(name) else "false"

    @_command
    def list_commands(self) -> str:
        return "\n".join(_COMMANDS)

    @_command
    def cputime(self) -> str:
        return f"{time.process_time():.3f}"

    @_command
    def quit(self) -> None:
        """`serve` ends after the reply."""

    # The board.

    @_command
    def boardsize(self, size: str, height: str | None = None) -> None:
        lines = protocol.integer(size.removeprefix("-"))
        is_square = height in (None, size)
        if size.startswith("-") or not is_square or not self._session.plays_on(lines):
            raise InputError("unacceptable size")
        self._session.new_game(lines)
        self._meet_board()

    @_command
    def clear_board(self) -> None:
        self._session.new_game()

    @_command
    def komi(self, points: str) -> None:
        self._game.set_komi(protocol.number(points, -game.MAX_KOMI, game.MAX_KOMI))

    @_command
    def get_komi(self) -> str:
        return f"{self._game.record.komi or 0:g}"

    @_command
    def kgs_rules(self, name: str) -> None:
        self._game.set_rules(name)

    @_command
    def kata_get_rules(self) -> str:
        return rule_sets.to_katago(self._game.rules)

    @_command
    def kata_set_rules(self, first: str, *words: str) -> None:
        self._game.rules = rule_sets.from_katago(" ".join([first, *words]))

    @_command
    def kata_set_rule(self, key: str, value: str) -> None:
        self._game.rules = rule_sets.changed(self._game.rules, {key: value})

    @_command
    def kgs_game_over(self) -> None:
        """There is nothing to do."""

    @_command
    def play(self, colour: str, vertex: str) -> None:
        player = protocol.colour(colour)
        if vertex.lower() == "resign":
            return
        try:
            self._game.play(player, from_gtp(vertex, self._size))
        except InputError as error:
            is_well_formed = isinstance(error, IllegalMoveError) or vertex[1:].isdigit()
            raise InputError(
                "illegal move" if is_well_formed else f"syntax error: {error}"
            ) from None

    @_command
    def undo(self) -> None:
        self._game.undo()

    @_command
    def loadsgf(self, *words: str) -> str:
        """`loadsgf FILE [MOVE]`, where FILE may hold single spaces. Replies with who is to play."""
        has_number = len(words) > 1 and words[-1].isdigit()
        number = max(1, protocol.integer(words[-1])) if has_number else MAX_MOVES + 1
        path = Path(" ".join(words[:-1] if has_number else words))
        try:
            record = reading.first_game(path)
            self._session.load(record.before_move(number))
        except InputError as error:
            self._log(f"cannot load {str(path)[:200]!r}: {error}")
            raise InputError("cannot load file") from None
        for note in record.notes:
            self._warn(note)
        self._meet_board()
        return "black" if self._game.position().to_play == BLACK else "white"

    @_command
    def printsgf(self, *words: str) -> str | None:
        """`printsgf [FILE]`. Without a file, or with `-`, the game is the reply."""
        if words in ((), ("-",)):
            nameless = dataclasses.replace(self._game.record, players=("", ""))  # GTP is ASCII.
            return writing.dumps_record(nameless).decode().strip()
        path = Path(" ".join(words))
        try:
            files.publish(path, writing.dumps_record(self._game.record))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot write file: {error}") from None
        return None

    @_command
    def showboard(self) -> str:
        return f"\n{game.diagram(self._game.position().stones)}"

    @_command
    def list_stones(self, colour: str) -> str:
        stones = self._game.position().stones == protocol.colour(colour)
        return self._vertices(np.flatnonzero(stones).tolist())

    @_command
    def fixed_handicap(self, stones: str) -> str:
        actions = handicap.fixed(self._size, protocol.integer(stones))
        self._game.place_handicap(actions)
        return self._vertices(actions)

    @_command
    def set_free_handicap(self, *vertices: str) -> None:
        self._game.place_handicap([from_gtp(vertex, self._size) for vertex in vertices])

    @_command
    def place_free_handicap(self, stones: str) -> str:
        return self._vertices(self._session.place_own_handicap(protocol.integer(stones)))

    # Time.

    @_command
    def time_settings(self, main: str, period: str, stones: str) -> None:
        self._session.set_time_control(
            TimeControl.canadian(
                protocol.number(main), protocol.number(period), protocol.integer(stones)
            )
        )

    @_command
    def kgs_time_settings(self, system: str, *words: str) -> None:
        match system.lower(), words:
            case "none", ():
                self._session.set_time_control(TimeControl())
            case "absolute", (main,):
                self.time_settings(main, "0", "0")
            case "canadian", (main, period, stones):
                self.time_settings(main, period, stones)
            case "byoyomi", (main, period, periods):
                stone = min(1, protocol.integer(periods))
                self._session.set_time_control(
                    TimeControl(protocol.number(main), protocol.number(period), stone, True)
                )
            case _:
                raise InputError(
                    "syntax error: give none, absolute, canadian or byoyomi, with its times"
                )

    @_command
    def time_left(self, colour: str, seconds: str, stones: str) -> None:
        left = max(0.0, protocol.number(seconds, low=-1e12))
        self._session.clocks[protocol.colour(colour)].report(left, protocol.integer(stones))

    # Playing and analysing.

    def _move(
        self, colour: int, request: reports.Request | None = None, cleanup: bool = False
    ) -> str:
        """Searches, reporting if there is a `request`, and plays."""
        session = self._session
        session.searchable_position(colour)  # A refusal must come before the reply begins.
        reporter = request and reports.Reporter(session.analysis, request, self._connection.stream)

        def should_stop() -> bool:
            if reporter:
                reporter.if_due()
            return self._connection.is_interrupted

        bans = request.bans if request else None
        move = session.make_move(colour, bans=bans, cleanup=cleanup, should_stop=should_stop)
        if reporter:
            reporter.now()
        self._awaits_reply = move.action is not None
        vertex = "resign" if move.action is None else to_gtp(move.action, self._size)
        self._log(
            f"move {move.number}: {vertex}, after {move.readouts:,} readouts "
            f"in {move.seconds:.2f} s; win rate {(1 + move.value) / 2:.0%}"
        )
        return vertex

    @_command
    def genmove(self, colour: str) -> str:
        return self._move(protocol.colour(colour))

    @_command
    def kgs_genmove_cleanup(self, colour: str) -> str:
        return self._move(protocol.colour(colour), cleanup=True)

    def _request(self, words: tuple[str, ...], is_kata: bool) -> reports.Request:
        return reports.parse(words, is_kata, self._size, self._game.position().to_play)

    def _analyze(self, request: reports.Request) -> None:
        self._session.start_analysis(request.colour, request.bans)
        reporter = reports.Reporter(self._session.analysis, request, self._connection.stream)

        def should_stop() -> bool:
            reporter.if_due()
            return self._connection.has_input

        self._session.think_until(should_stop)

    @_command
    def lz_analyze(self, *words: str) -> None:
        self._analyze(self._request(words, is_kata=False))

    @_command
    def kata_analyze(self, *words: str) -> None:
        self._analyze(self._request(words, is_kata=True))

    @_command
    def lz_genmove_analyze(self, *words: str) -> str:
        request = self._request(words, is_kata=False)
        return f"play {self._move(request.colour, request)}"

    @_command
    def kata_genmove_analyze(self, *words: str) -> str:
        request = self._request(words, is_kata=True)
        return f"play {self._move(request.colour, request)}"

    @_command
    def gogui_interrupt(self) -> None:
        """Its presence tells GoGui that `# interrupt` works."""

    # Counting.

    @_command
    def final_score(self) -> str:
        score = self._session.count().score
        return game.Game(self._size, 0, (), score).result

    @_command
    def final_status_list(self, status: str) -> str:
        if status.lower() not in ("alive", "dead", "seki"):
            raise InputError("syntax error: give alive, dead or seki")
        count = self._session.count()
        chains = {"alive": count.alive, "dead": count.dead, "seki": count.seki}[status.lower()]
        return "\n".join(map(self._vertices, chains))

    @_command
    def minigo_ownership(self) -> str:
        owners = self._session.ownership()
        rows = owners.reshape(self._size, self._size)
        return "".join(f"\n{' '.join(f'{owner:.2f}' for owner in row)}" for row in rows)

    @_command
    def gogui_analyze_commands(self) -> str:
        return (
            "dboard/Ownership/minigo-ownership\nplist/Dead Stones/final_status_list dead\n"
            "string/Final Score/final_score"
        )
