import os

import pytest

from minigo import files


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    files.publish(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match=r"No space left.*file"):
        files.publish(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_only_abandoned_partial_files_are_removed(tmp_path):
    (tmp_path / "deep").mkdir()
    abandoned, in_progress, whole = (
        tmp_path / "deep" / n for n in (".a.partial", ".b.partial", "c")
    )
    for path in (abandoned, in_progress, whole):
        path.touch()
    for path in (abandoned, whole):
        os.utime(path, (0, 0))
    files.remove_partial_files(tmp_path)
    assert set((tmp_path / "deep").iterdir()) == {in_progress, whole}
