"""Each client's opening exchange against the real process."""

import re
import subprocess

MOVE = r"(?:[A-HJ-T]\d+|pass)"
LZ = rf"info move {MOVE} visits \d+ winrate \d+ prior \d+ lcb \d+ order \d+ pv(?: {MOVE})+"
KATA = rf"info move {MOVE} visits \d+(?: [a-zA-Z]+ -?[\d.]+)+ pv(?: {MOVE})+"


def is_list_of(pattern, line):
    return re.fullmatch(rf"{pattern}(?: {pattern})*", line)


def test_sabaki(process):
    gtp = process("--num_readouts=50")
    assert [gtp(name) for name in ("name", "protocol_version")] == ["minigo", "2"]
    assert {"kata-analyze", "kata-genmove_analyze"} <= set(gtp("version", "list_commands").split())
    gtp(
        "komi 0",
        "boardsize 13",
        "clear_board",
        "set_free_handicap D4 K10",
        "play W G7",
        "play W C3",
    )
    gtp.write("kata-analyze B 50")
    assert gtp.line() == "="
    assert is_list_of(KATA, gtp.line())
    gtp.raw("protocol_version")
    assert gtp.reply() == "= 2"
    *reports, last = gtp("undo", "kata-genmove_analyze B 50").split("\n")
    assert is_list_of(KATA, reports[-1])
    assert re.fullmatch(f"play {MOVE}", last)
    assert gtp.raw("quit") == "= "
    assert gtp.process.wait(60) == 0


def test_lizzie(process):
    gtp = process(stderr=subprocess.STDOUT)
    gtp.write("1 name\n2 version\n3 boardsize 19\n4 komi 7.5\n5 lz-analyze 10")
    name, version, *others = (gtp.reply() for _ in range(4))
    assert (name, others, gtp.line()) == ("=1 minigo", ["=3 ", "=4 "], "=5")
    assert int(version.split(" ")[1].split(".")[1]) >= 15
    assert is_list_of(LZ, gtp.line())
    gtp.raw("6 name")
    assert gtp.reply() == "=6 minigo"
    assert gtp.raw("7 fixed_handicap 2") == "=7 D4 Q16"
    assert gtp.raw("8 time_settings 0 1 1") == "=8 "
    log, reply = gtp.raw("9 genmove W").split("\n")
    assert not re.match(r"[=?]|info|play|.* -> ", log)
    assert "trained on 9x9 and not on 19x19" in log
    assert re.fullmatch(f"=9 {MOVE}", reply)
    gtp.write("10 lz-analyze 10")
    gtp.process.stdin.close()
    assert gtp.reply().startswith("=10")
    assert gtp.process.wait(60) == 0


def test_gogui_and_twogtp(process):
    gtp = process("--num_readouts=20", "--verbose=0", stderr=subprocess.PIPE)
    assert "gogui-interrupt" in gtp("protocol_version", "name", "version", "list_commands")
    for entry in gtp("gogui-analyze_commands").split("\n"):
        gtp(entry.split("/")[2])
    for size in (9, 7):
        gtp(f"boardsize {size}", "clear_board", "komi 6.5", "time_settings 300 0 0", "play B C3")
        assert re.fullmatch(MOVE, gtp("time_left W 299 0", "genmove W"))
        assert re.fullmatch(r"[BW]\+[\d.]+", gtp("final_status_list dead", "final_score"))
        assert float(gtp("undo", "cputime")) > 0
    gtp("boardsize 7", "quit")
    (warning,) = gtp.process.stderr.read().decode().splitlines()
    assert "trained on 9x9 and not on 7x7" in warning


def test_kgs(process):
    gtp = process(
        "--kgs_mode", "--num_readouts=20", "--ponder", "--search_threads=3", "--rules=aga"
    )
    assert "kgs-genmove_cleanup" in gtp("list_commands", "name", "version", "list_commands")
    gtp("boardsize 9", "clear_board", "kgs-rules japanese", "kgs-time_settings byoyomi 60 10 3")
    assert len(gtp("komi 0.5", "place_free_handicap 3").split()) == 3
    gtp("play w e5", "time_left b 10 3", "genmove b", "play w pass", "play b pass")
    assert re.fullmatch(MOVE, gtp("final_status_list dead", "kgs-genmove_cleanup b"))
    gtp("kgs-game_over", "kgs-time_settings none", "kgs-time_settings canadian 60 30 5")
    # Under these rules a position may come back, but not at once.
    gtp.draw("X O . . .\n. X . . .\nX . . . .\n" + ". . . . .\n" * 2)
    gtp("play w A4")
    assert gtp.raw("play b A5") == "? illegal move"
    assert gtp("play b pass", "play w pass", "play b A5", "list_stones b") == "A5 B4 A3"


def test_cgos(process):
    gtp = process("--cgos_mode", "--noresign", "--num_readouts=20")
    gtp("list_commands", "boardsize 9", "komi 7", "clear_board", "time_settings 300 0 0")
    report, move = gtp("time_left b 300 0", "kata-genmove_analyze b ownership true").split("\n")
    assert len(report.partition(" ownership ")[2].split()) == 81
    assert move == f"play {gtp('list_stones b') or 'pass'}"
    assert is_list_of(LZ, gtp("lz-genmove_analyze w 100000").split("\n")[0])
