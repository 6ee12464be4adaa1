"""Writers and trainers that share a table, through failures."""

import contextlib
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest

from minigo import model_file
from preprocessing import shards
from tests.helpers import MINIGO, ROOT, assert_trained_on_5_and_7, play_games, wait_until

TINY = ("--preset=tiny", "--min_fresh_games=20")

# Puts renamed copies of a shard's games until stdin closes, and prints the ids that were stored.
WRITER = """
import itertools, os, select, sys
from pathlib import Path
from preprocessing.bigtable import GameQueue, transfer

table, shard, name = sys.argv[1:]
queue, games = GameQueue("p", "i", table), list(transfer.games_in(Path(shard)))
write = queue.table.write

def die_halfway(rows):
    write(rows[: len(rows) // 2])
    os.kill(os.getpid(), 9)

for number in itertools.count(0, 3):
    if select.select([sys.stdin], [], [], 0.05)[0]:
        break
    if name == "dies" and number == 6:
        queue.table.write = die_halfway
    ids = [f"{name}{number + index:012d}" for index in range(3)]
    queue.put_records([
        (new, [record.replace(old.encode(), new.encode()) for record in records])
        for new, (old, records) in zip(ids, games)
    ])
    print(*ids, flush=True)
"""


@contextlib.contextmanager
def started(*command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_every_acknowledged_game_is_read_whole_and_once(table, proxy, shard, games):
    queue, reader, read = table.open(), table.reader(), []

    def read_until(count):
        while len(read) < count and (handle := reader.take()):
            part = reader.read(handle)
            assert len(part.examples.value) == sum(entry.records for entry in handle.entries)
            read.extend(game.game_id for game in part.games)
        return len(read) >= count

    with contextlib.ExitStack() as stack:
        *living, dying = writers = [
            stack.enter_context(started(sys.executable, "-c", WRITER, table.name, shard, name))
            for name in ("aaaa", "bbbb", "dies")
        ]
        assert dying.wait(120) == -signal.SIGKILL
        for _ in range(2):
            wait_until(lambda count=len(read) + 20: read_until(count))  # noqa: B008
            proxy.cut()
            threading.Timer(2, proxy.mend).start()
            time.sleep(0.1)
        wait_until(lambda count=queue.latest_game_number + 20: read_until(count))
        acknowledged = [name for writer in writers for name in writer.communicate()[0].split()]
        assert [writer.returncode for writer in living] == [0, 0]
    read_until(10**6)
    assert sorted(read) == sorted(acknowledged)
    assert sum(name.startswith("dies") for name in read) == 6
    assert queue.latest_game_number >= len(read) + 3


def test_selfplay_holds_its_games_while_the_service_is_away(table, proxy, model):
    flags = (f"--load_file={model}", "--num_games=300", "--num_readouts=2", "--games_per_shard=2")
    queue = table.open()
    with started(*MINIGO, "selfplay", *table.flags, *flags, "--workers=2") as process:
        wait_until(lambda: queue.latest_game_number > 0)
        proxy.cut()
        assert "is away" in process.stderr.readline()
        proxy.mend()
        assert "Played 300 games" in process.communicate(timeout=120)[0]
    stored = table.game_ids()
    assert len(stored) == len(set(stored)) == 300


def test_train_waits_for_fresh_games_and_moves_the_watermark(commands, table, games, tmp_path):
    queue = table.open()
    queue.put(games)

    def play():
        wait_until(queue.read_wait_cell)
        time.sleep(0.5)
        queue.put(games + games)

    threading.Thread(target=play, daemon=True).start()
    result = commands.json("train", *table.flags, *TINY, f"--export_path={tmp_path / 'm'}")
    assert "The last game is 12, and the wait cell is 32" in commands.out
    assert "Waiting for 20 more games" in commands.out
    assert result["steps"] == 3 * sum(len(played.value) for played in games) // 32
    assert model_file.load(tmp_path / "m").step == result["steps"]
    assert queue.read_wait_cell() == 36 + 18


def test_train_takes_a_table_of_two_boards_when_asked(commands, table, games, tmp_path):
    table.open().put(games + play_games(6, size=7))
    train = ("train", *table.flags, *TINY, "--nowait_for_fresh_games", "--steps_to_train=32")
    assert "--board_sizes=5,7 takes all of them" in commands.refusal(*train)
    commands.json(*train, "--board_sizes=5,7", f"--export_path={tmp_path / 'm'}")
    weights = model_file.load(tmp_path / "m").weights
    assert_trained_on_5_and_7(weights)


@pytest.mark.parametrize(
    ("flag", "has_games", "message"),
    [("--board_size=7", True, "the records are 5x5"), ("--seed=1", False, "holds no games")],
)
def test_a_failed_training_releases_the_watermark(commands, table, games, flag, has_games, message):
    queue = table.open()
    queue.put(games if has_games else [])
    queue.require_fresh_games(1000)
    assert message in commands.refusal("train", *table.flags, "--nowait_for_fresh_games", flag)
    assert queue.read_wait_cell() == queue.latest_game_number


def test_a_trainer_that_is_stopped_while_it_waits_releases_the_watermark(table, games):
    queue = table.open()
    queue.put(games)
    with started(*MINIGO, "train", *table.flags) as process:
        assert "wait cell is 20,012" in next(line for line in process.stdout if "wait" in line)
        process.terminate()
        assert process.wait(60) == 130
    assert queue.read_wait_cell() == 12


def test_ctrl_c_ends_a_first_contact_that_gets_no_answer(table, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", f"127.0.0.1:{silent.getsockname()[1]}")
        with started(*MINIGO, "bigtable", "status", *table.flags) as process, silent.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == "minigo: interrupted\n"
            assert process.returncode == 130


def test_a_second_loop_is_refused_and_a_killed_one_goes_on_elsewhere(commands, table, tmp_path):
    def loop(name, *flags):
        return ("loop", f"--base_dir={tmp_path / name}", "--preset=tiny", *table.flags, *flags)

    queue = table.open()
    with started(*MINIGO, *loop("first", "--workers=0")):
        wait_until(lambda: queue.state().identity)
        queue.require_fresh_games(77)
        refusal = commands.refusal(*loop("second"))
        assert f"the loop in {tmp_path / 'first'} on {socket.gethostname()} is using" in refusal
        assert queue.read_wait_cell() > 0  # It is not released.
    (tmp_path / "first").rename(tmp_path / "moved")
    assert commands.json(*loop("moved", "--workers=1", "--iterations=1"))["generation"] == 1
    assert not queue.table.row("table_state").cell("loop_lease")


def test_an_ipus_python_gets_an_exported_chunk(commands, table, games, old_python, tmp_path):
    table.open("-nr").put(games)
    result = commands.json(
        *("train", *table.flags, *TINY, "--nowait_for_fresh_games", "--use_ipu"),
        *("--emulate_device", f"--trainer_python={old_python}", f"--export_path={tmp_path / 'm'}"),
    )
    positions = sum(1 for played in games for _ in shards.encode_game(played))
    assert (result["device"], result["steps"]) == ("ipu (emulated)", positions // 32)
    assert "on 1 emulated IPU" in commands.out
    assert model_file.load(tmp_path / "m").step == result["steps"]
    assert table.open().read_wait_cell() == 18
