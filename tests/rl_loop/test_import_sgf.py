import bz2
import gzip
import io
import lzma
import os
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from sgfmill import sgf as sgfmill

from minigo import sgf
from minigo.sgf import archives, lessons, reading
from preprocessing import shards
from tests.helpers import play_games, run_process


def numbered_game(number, size=9):
    """No two are alike, up to 625. They have four moves."""
    columns = ["abcde"[number // 5**digit % 5] for digit in range(4)]
    moves = "".join(f";{'BW'[row % 2]}[{x}{'abde'[row]}]" for row, x in enumerate(columns))
    return f"(;GM[1]SZ[{size}]KM[6.5]RE[B+R]{moves})\n".encode()


def games_in(folder):
    return [game for path in sorted(folder.iterdir()) for game in shards.read(path).games]


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def write_tar(path, members, compression="gz"):
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_import_writes_what_self_play_would(commands, tmp_path):
    (played,) = play_games(1, 7)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.SGF").write_bytes(sgf.dumps(played.game))
    result = commands.json("import_sgf", tmp_path / "in", f"--output_dir={tmp_path / 'out'}")
    (path,) = (tmp_path / "out").iterdir()
    examples = shards.read(path).examples
    assert (result["games"], result["positions"]) == (1, len(played.game.moves))
    assert (examples.planes[played.move_numbers] == played.planes).all()
    assert examples.policy.argmax(1).tolist() == list(played.game.moves)
    assert examples.score[:2].tolist() == [played.game.score, -played.game.score]
    assert sgfmill.Sgf_game.from_bytes(sgf.dumps(played.game)).get_komi() == examples.komi[1]


def test_import_skips_bad_games_and_weighs_only_what_is_known(commands, tmp_path):
    games = [
        "(;SZ[5]KM[0.5]RE[W+R]AB[bb][dd];W[cc];W[cb])",
        "(;SZ[5];B[cc];W[cc])",
        "(;SZ[5];B[cc])",
        "(;SZ[9];B[cc])",
        "(;SZ[5]RE[B+2.5];B[cc])",
    ]
    source, folder = tmp_path / "all.sgf", tmp_path / "out"
    source.write_text("\n".join(games))
    for _ in range(2):
        result = commands.json("import_sgf", source, f"--output_dir={folder}")
    assert result == {
        "games": 3,
        "new_games": 0,
        "positions": 4,
        "skipped": 2,
        "reasons": {"on 9x9": 1, "with an illegal move": 1},
        "board_size": 5,
    }
    other_board, illegal = commands.err.splitlines()
    assert "all.sgf, game 2: move 2: C3 is illegal" in illegal
    assert "--board_size=9" in other_board
    (path,) = folder.iterdir()
    examples = shards.read(path).examples
    assert examples.value.tolist() == [1, 1, 0, 1]
    assert examples.value_weight.tolist() == [1, 1, 0, 1]
    assert examples.score_weight.tolist() == [0, 0, 0, 1]
    assert (examples.policy_weight.all(), examples.ownership_weight.any()) == (True, False)
    assert commands.json("train", folder, "--preset=tiny", "--steps_to_train=1")["steps"] == 1
    with open(source, "wb") as file:
        file.truncate(reading.MAX_FILE_BYTES + 1)
    assert "larger than 64 MiB" in commands.refusal("import_sgf", source, f"--output_dir={folder}")


def test_archives_are_read_whether_they_are_named_or_in_a_folder(commands, source, out):
    members = {"a/1.sgf": numbered_game(0), "2.SGF": numbered_game(1), "README": b"(;B[zz])"}
    members["__MACOSX/a/._1.sgf"] = b"\0\5"
    write_zip(source / "a.zip", members)
    for name, compression in {"tar": "", "tar.gz": "gz", "tar.bz2": "bz2", "txz": "xz"}.items():
        write_tar(source / f"a.{name}", members, compression)
    for suffix, module in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        (source / f"a.sgf.{suffix}").write_bytes(module.compress(numbered_game(0) * 2))
    for path in source.iterdir():
        result = commands.json("import_sgf", path, f"--output_dir={out}")
        assert (result["games"], commands.err) == (2, ""), path
    twice = (source, source / "a.zip", source / "*.gz")
    assert commands.json("import_sgf", *twice, f"--output_dir={out}")["games"] == 16
    assert len({game.game_id for game in games_in(out)}) == 16


def test_a_linked_folder_is_read_once(commands, source, out, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "a.sgf").write_bytes(numbered_game(0))
    for name, target in {"one": "elsewhere", "again": "elsewhere", "circle": "in"}.items():
        (source / name).symlink_to(tmp_path / target)
    assert commands.json("import_sgf", source, f"--output_dir={out}")["games"] == 1


def test_what_is_not_read_is_named(commands, source, out, monkeypatch):
    (source / "closed").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: path != source / "closed")  # even to root
    for name in ("a.7z", "b.gib", "c.ngf", "d.zip", "e.sgf.gz", "f.tar.gz"):
        (source / name).write_bytes(b"something else")
    write_zip(source / "g.zip", {"good.sgf": numbered_game(0), "h.zip": b"", "i.gib": b""})
    write_zip(source / "j.zip", {"notes.txt": b""})
    assert commands.json("import_sgf", source, f"--output_dir={out}")["games"] == 1
    for line in (
        "a.7z: .7z archives are not read",
        "b.gib: .gib files are not read",
        "c.ngf: .ngf files are not read",
        "d.zip: it cannot be unpacked",
        "e.sgf.gz: it cannot be unpacked",
        "f.tar.gz: it cannot be unpacked",
        "g.zip/h.zip: an archive in an archive",
        "g.zip/i.gib: .gib files",
        "j.zip: it holds no *.sgf files",
        "closed: it is a folder that may not be read",
    ):
        assert line in commands.err
    assert ".7z archives" in commands.refusal("import_sgf", source / "a.7z", f"--output_dir={out}")


def test_an_archive_that_is_cut_anywhere_says_so_and_keeps_the_games_before(source):
    members = {f"{n}.sgf": numbered_game(n) + os.urandom(300).hex().encode() for n in range(100)}
    for name, compression in {"a.tar.gz": "gz", "a.tar": ""}.items():
        write_tar(source / name, members, compression)
        whole = (source / name).read_bytes()
        for length in range(len(whole) // 2, len(whole) // 2 + 2048, 128):
            (source / name).write_bytes(whole[:length])
            *kept, lost = archives.pieces([str(source / name)])
            assert [x.contents for x in kept] == list(members.values())[: len(kept)]
            assert len(kept) > 10
            assert "cannot be unpacked" in str(lost.contents), (name, length)


def test_what_unpacks_past_a_limit_is_refused(commands, source, out, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 1 << 19)
    members = {"0.sgf": bytes(1 << 21), "1.sgf": numbered_game(0)}
    write_zip(source / "a.zip", members)
    write_tar(source / "a.tgz", members)
    (source / "a.gz").write_bytes(gzip.compress(members["0.sgf"]))
    for name, cause in {"a.zip": "unpacks to", "a.tgz": "unpacks to", "a.gz": "larger"}.items():
        assert cause in commands.refusal("import_sgf", source / name, f"--output_dir={out}")


def test_another_import_adds_only_the_new_games(commands, source, out):
    for number in range(1, 71):
        (source / f"{number:02}.sgf").write_bytes(numbered_game(number))
    commands.json("import_sgf", source, f"--output_dir={out}")
    (source / "00.sgf").write_bytes(numbered_game(0))
    (source / "07.sgf").rename(source / "renamed.sgf")
    result = commands.json("import_sgf", source, f"--output_dir={out}")
    assert (result["games"], result["new_games"], result["positions"]) == (71, 1, 284)
    assert len({game.moves for game in games_in(out)}) == len(games_in(out)) == 71

    max(out.iterdir(), key=os.path.getsize).write_bytes(b"damaged")
    assert commands.json("import_sgf", source, f"--output_dir={out}")["new_games"] == 64
    assert "its games count as not imported" in commands.err


def test_games_are_known_again_whatever_ids_an_earlier_release_gave_them(commands, source, out):
    (source / "a.sgf").write_bytes(numbered_game(0) + numbered_game(1))
    earlier = lessons.to_training_game(reading.first_game(source / "a.sgf"), "tactical", "any")
    shards.write_games([earlier], out / "sgf-0123456789abcdef.tfrecord.zz")
    flags = (f"--output_dir={out}", "--input_features=tactical")
    assert commands.json("import_sgf", source, *flags)["new_games"] == 1


def test_the_commonest_board_is_taken_and_the_rest_is_summed_up(commands, source, out):
    sizes = [5] + [13] * 30 + [9] * 40
    for number, size in enumerate(sizes):
        (source / f"{number:02}.sgf").write_bytes(numbered_game(number, size))
    (source / "bad.sgf").write_bytes(b"(;GM[1]SZ[9];B[zz])" * 25)
    (source / "fox.sgf").write_bytes(b"(;GM[1]SZ[9]KM[0]RU[Japanese]RE[B+2.5];B[ee])" * 5)
    result = commands.json("import_sgf", source, f"--output_dir={out}")
    assert (result["board_size"], result["games"]) == (9, 45)
    assert "skipped 56: 30 on 13x13, 25 unreadable, 1 on 5x5." in commands.out
    assert len(commands.err.splitlines()) == 1 + 2 + 11 + 2
    assert "fox.sgf, game 1: a komi of 0 cannot" in commands.err
    commands.json("import_sgf", source, f"--output_dir={out}", "--verbose=2")
    assert len(commands.err.splitlines()) == 56 + 5


def test_several_processes_write_what_one_does(commands, source, tmp_path):
    games = [numbered_game(number).ljust(1000) for number in range(400)]
    games[350] = b"(;GM[1]SZ[9];B[aa];W[aa])"
    (source / "all.sgfs").write_bytes(b"".join(games))
    assert len(list(archives.pieces([str(source)]))) > 2
    for workers in (1, 2):
        flags = (f"--output_dir={tmp_path / str(workers)}", f"--workers={workers}")
        assert commands.json("import_sgf", source, *flags)["games"] == 399
        assert "all.sgfs, game 351: move 2" in commands.err
    assert sorted(os.listdir(tmp_path / "1")) == sorted(os.listdir(tmp_path / "2"))


PEAK_MEMORY = """
import re, resource, sys
from rl_loop import cli
assert cli.main(sys.argv[1:]) == 0
# Its own ru_maxrss would be that of the test's process, from before exec.
own = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(int(own) + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.integration
def test_ten_times_the_games_take_no_more_memory(tmp_path):
    def peak_kib(count):
        """Whoever kept the files or their comments would need 60 MB more for the larger count."""
        text = b"(;GM[1]SZ[9]KM[%d];B[ee]C[" + b"words " * 500 + b"];W[cc])"
        path = tmp_path / f"{count}.tar.gz"
        write_tar(path, {f"{n}.sgf": text % (n % 100) for n in range(count)})
        arguments = ("import_sgf", path, f"--output_dir={tmp_path / str(count)}", "--workers=2")
        done = run_process("-c", PEAK_MEMORY, *arguments, program=[sys.executable])
        assert f" of {count:,} games" in done.stdout, done.stderr
        return int(done.stdout.split()[-1])

    np.testing.assert_allclose(peak_kib(20_000), peak_kib(2_000), atol=5000)
