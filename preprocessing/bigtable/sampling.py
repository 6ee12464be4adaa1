"""Draws a shuffled chunk from the last games of the two tables, in Minigo's mix."""

from __future__ import annotations

import collections
import itertools
import math
import operator
import tempfile
import weakref
from pathlib import Path
from typing import Any, Iterator, NoReturn

import numpy as np

from minigo import files
from minigo.errors import InputError
from preprocessing import schema, shards, tfrecord
from preprocessing.bigtable.game_queue import MAIN_SHARE, Entry, GameQueue
from preprocessing.config import BigtableConfig, InputConfig

_RECORDS_PER_FILE = 16_384
_RECORDS_HELD = 8192
# A sample's folder deletes itself once neither of these holds it.
_newest_samples: dict[str, Any] = {}  # by table
_samples_in_use: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()


def window(queue: GameQueue, games: int) -> Iterator[list[Entry]]:
    """The whole games among the last `games` numbers."""
    return queue.pages(queue.window_start(games), queue.latest_game_number + 1)


def _sample(
    queues: tuple[GameQueue, GameQueue], games: int, moves: int
) -> Iterator[tuple[str, bytes]]:
    """Records, each after the name of its kind. A file holds only one kind."""
    shares = [MAIN_SHARE, 1 - MAIN_SHARE]
    has_games = [any(window(queue, games)) for queue in queues]
    for queue, share in zip(queues, shares if all(has_games) else has_games):
        pages = window(queue, math.ceil(round(share * games, 6))) if share else ()
        entries = [entry for page in pages for entry in page]
        if total := sum(entry.records for entry in entries):
            drawn = queue.records(entries, share * moves / total)
            for _, of_one_game in itertools.groupby(drawn, operator.itemgetter(0)):
                records = [record for _, record in of_one_game]
                yield from zip(itertools.repeat(shards.kind_of(records[0])), records)


def _explain_empty_draw(queues: tuple[GameQueue, GameQueue], games: int, moves: int) -> NoReturn:
    name = queues[0].table.name
    if not any(any(window(queue, games)) for queue in queues):
        raise InputError(f"table {name} holds no games; `minigo selfplay --use_bt` adds some")
    raise InputError(
        f"no example was drawn from table {name}: it was trimmed meanwhile, or "
        f"--window_moves={moves} is too few"
    )


def write_chunk(queues: tuple[GameQueue, GameQueue], games: int, moves: int, folder: Path) -> int:
    """Fills `folder` with about `moves` examples from the last `games` games, or with all.

    The main table gives nine tenths of both and the other one tenth, unless one is empty. Records
    are dealt at random into piles on disk, and then each pile is shuffled in memory.
    """
    rng, count = np.random.default_rng(), 0
    piles = math.ceil(moves / _RECORDS_PER_FILE)
    held: dict[Path, list[bytes]] = collections.defaultdict(list)

    def put_down() -> None:
        for path, records in held.items():
            with open(path, "ab") as pile:
                pile.write(tfrecord.frames(records))
        held.clear()

    for count, (kind, record) in enumerate(_sample(queues, games, moves), 1):
        held[folder / f"{rng.integers(piles):06d}-{kind}.pile"].append(record)
        if count % _RECORDS_HELD == 0:
            put_down()
    put_down()
    if not count:
        _explain_empty_draw(queues, games, moves)
    for path in folder.glob("*.pile"):
        records = list(tfrecord.read(path))
        shuffled = (records[index] for index in rng.permutation(len(records)))
        files.publish(path.with_suffix(schema.SUFFIX), tfrecord.dumps(shuffled))
        path.unlink()
    return count


def get_tpu_bt_input_tensors(
    games: GameQueue,
    games_nr: GameQueue,
    batch_size: int,
    config: InputConfig | None = None,
    *,
    number_of_games: int = BigtableConfig.window_size,
    moves: int = BigtableConfig.window_moves,
    random_rotation: bool | None = None,
) -> Any:
    """Waits for fresh games, and gives a sample as `get_tpu_input_tensors` would.

    The sample lies in a temporary folder. That stays for as long as `games` or the dataset exists,
    and at least until the next sample of the same table.
    """
    from preprocessing import tf_input  # It needs TensorFlow, which self-play workers do without.

    games.wait_for_fresh_games()
    folder = tempfile.TemporaryDirectory(prefix="minigo-")
    write_chunk((games, games_nr), number_of_games, moves, Path(folder.name))
    dataset = tf_input.get_tpu_input_tensors(
        folder.name, batch_size, config, random_rotation=random_rotation
    )
    _newest_samples[games.table.name] = folder
    for owner in (games, dataset):
        _samples_in_use.setdefault(owner, []).append(folder)
    return dataset
