"""Compiling side by side, with stand-ins for the helper processes."""

import sys

import pytest

from minigo import jit, warmup


@pytest.fixture
def helped(tmp_path, monkeypatch):
    """The parts that each helper was asked for. The helpers themselves do nothing."""
    asked, popen = [], warmup.subprocess.Popen

    def start(command, **options):
        asked.append(command[command.index("minigo.warmup") + 1 :])
        return popen(["false"], **options)

    monkeypatch.setattr(warmup.subprocess, "Popen", start)
    monkeypatch.setattr(jit, "cache_dir", lambda: tmp_path)
    return asked


def test_parts_that_share_no_kernel_get_a_helper_each_and_only_once(helped):
    said, waits = [], []
    for _ in range(2):
        warmup.compile_kernels(said.append, parts=warmup.PARTS, meanwhile=lambda: waits.append(1))
    assert sorted(helped) == [["go", "engine", "records"], ["inference", "training"]]
    assert (len(said), waits) == (2, [1])


def test_playing_compiles_no_training_kernel(helped, tmp_path):
    warmup.compile_kernels()
    assert sorted(path.stem for path in tmp_path.glob("*.compiled")) == ["go", "inference"]


def test_an_interruption_ends_the_helpers(tmp_path, monkeypatch):
    started, popen = [], warmup.subprocess.Popen
    monkeypatch.setattr(jit, "cache_dir", lambda: tmp_path)
    monkeypatch.setattr(
        warmup.subprocess,
        "Popen",
        lambda command, **options: started.append(popen(["sleep", "600"])) or started[-1],
    )
    with pytest.raises(SystemExit):
        warmup.compile_kernels(meanwhile=sys.exit)
    assert [process.returncode for process in started] == [-9, -9]
