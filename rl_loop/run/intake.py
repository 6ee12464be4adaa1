"""The counts of the games that a run has taken from a queue, and its place there."""

import copy
import dataclasses
import zlib

from minigo import resignation
from preprocessing import shards
from rl_loop.run.checked import Amount, Count, Figure

_FRESH_GAMES_REMEMBERED = 4000


@dataclasses.dataclass
class Intake:
    """What has been taken from one queue since the run began."""

    cursor: dict[str, Count] = dataclasses.field(default_factory=dict)
    games: Count = 0
    positions: Count = 0
    evaluations: Count = 0
    moves: Count = 0
    black_points: Amount = 0.0
    # The cursor was lost with the checkpoint, so all that is in the queue counts as taken.
    is_lost: bool = False
    resigned: Count = 0
    # Of the last games that were played out to test resignation.
    bleakest: list[Figure] = dataclasses.field(default_factory=list)
    short: Count = 0  # games that ended, unresigned, before a third of the board was played
    # Of the games since the newest generation: each one's first move, and a checksum of them all.
    first_moves: list[int] = dataclasses.field(default_factory=list)
    checksums: list[int] = dataclasses.field(default_factory=list)
    # The same for each size, once the run has had `--board_sizes`.
    boards: dict[str, "Intake"] = dataclasses.field(default_factory=dict)

    def on_board(self, board_size: int) -> "Intake":
        """The counts of one board, in a run that has several."""
        return self.boards.setdefault(str(board_size), Intake())

    def keep_boards_apart(self, board_size: int) -> None:
        """From now on. All games so far were on this board, unless they are apart already."""
        if not self.boards:
            self.boards = {str(board_size): dataclasses.replace(copy.deepcopy(self), cursor={})}

    def forget_fresh_games(self) -> None:
        for intake in (self, *self.boards.values()):
            intake.first_moves, intake.checksums = [], []

    def count(self, shard: shards.Shard) -> None:
        self.count_games(shard.games, len(shard.examples.value), shard.shape.board_size)

    def count_games(self, games: list[shards.GameSummary], positions: int, board_size: int) -> None:
        if self.boards:
            self.on_board(board_size).count_games(games, positions, board_size)
        self.positions += positions
        for game in games:
            self.games += 1
            self.evaluations += game.evaluations
            self.moves += game.length
            self.black_points += (game.outcome + 1) / 2
            self.resigned += game.resigned
            if game.bleakest is not None:
                self.bleakest.append(game.bleakest)
            if game.moves:
                self.short += not game.resigned and 3 * game.length < board_size**2
                self.first_moves.append(int.from_bytes(game.moves[:2], "little"))
                self.checksums.append(zlib.crc32(game.moves))
        del self.bleakest[: -resignation.GAMES_REMEMBERED]
        del self.first_moves[:-_FRESH_GAMES_REMEMBERED], self.checksums[:-_FRESH_GAMES_REMEMBERED]
