"""Writing files so that neither a reader nor a crash ever sees half of one."""

from __future__ import annotations

import contextlib
import fcntl
import os
import tempfile
import time
import uuid
from pathlib import Path
from typing import IO, Iterator

from minigo.errors import FolderMovedError, InputError, MinigoError

_PARTIAL = ".partial"
_ABANDONED_SECONDS = 600
_LOCK_SECONDS = 0.5  # `is_held` takes a lock for a moment, which must turn nobody away.

# The folders of `staying_in`, by absolute path. Each is held open, since a bucket that is mounted
# could otherwise give it another inode.
_fixed_folders: dict[Path, int] = {}


def user_cache() -> Path:
    """The folder for compiled code, which is safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "minigo"


def publish(path: Path, data: bytes) -> None:
    """Creates or replaces `path`, and its folders, by write, fsync and rename."""
    _require_regular(path)
    make_folder(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def append_line(path: Path, line: bytes) -> None:
    """Adds to a file that grows for ever, by one write and fsync. A failure takes it back."""
    if not path.exists():
        return publish(path, line + b"\n")
    with open(path, "r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        is_open_ended = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        data = (b"\n" if is_open_ended else b"") + line + b"\n"
        try:
            while data:  # On a disk that fills up, the first write is short and the next fails.
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from error


def _require_regular(path: Path) -> None:
    """Renaming onto a device, a pipe or a socket would destroy it."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is not a regular file; name a file to write")


@contextlib.contextmanager
def staying_in(folder: Path) -> Iterator[None]:
    """Keeps this process from making `folder` again, should somebody move or delete it.

    Writing there then raises FolderMovedError, which also takes the place of any other failure.
    """
    key = Path(os.path.abspath(folder))
    _fixed_folders[key] = os.open(key, os.O_RDONLY)
    try:
        yield
    except (MinigoError, OSError):
        require_unmoved(key)
        raise
    finally:
        os.close(_fixed_folders.pop(key))


def require_unmoved(folder: Path) -> None:
    """Raises if `folder` is one of `staying_in`, and is no longer where it was."""
    key = Path(os.path.abspath(folder))
    held = _fixed_folders.get(key)
    if held is not None and not (key.is_dir() and os.path.samestat(key.stat(), os.fstat(held))):
        raise FolderMovedError(
            f"{key} was moved or deleted while it was in use; if it was moved, run the same "
            "command on its new place"
        )


def make_folder(folder: Path) -> None:
    """Creates `folder` and its parents, but never a folder of `staying_in`."""
    absolute = Path(os.path.abspath(folder))
    upwards = [absolute, *absolute.parents]
    depth = next((depth for depth, each in enumerate(upwards) if each in _fixed_folders), None)
    if depth is None:
        folder.mkdir(parents=True, exist_ok=True)
        return
    require_unmoved(upwards[depth])
    for each in reversed(upwards[:depth]):
        each.mkdir(exist_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Deletes what killed writers left anywhere under `folder`, sparing writes in progress."""
    for path in folder.rglob(f".*{_PARTIAL}"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def remove_abandoned_folders(folder: Path) -> None:
    """Deletes the empty folders directly in `folder` that no writer has touched for a while."""
    for path in folder.glob("*/"):
        with contextlib.suppress(OSError):  # Not empty, or gone.
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.rmdir()


def require_writable_folder(folder: Path) -> None:
    """Creates `folder` and tries it, so that a bad path fails before the work and not after."""
    try:
        make_folder(folder)
        tempfile.TemporaryFile(dir=folder).close()
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"cannot use {folder} as a folder: a file is in the way") from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None


def require_writable_file(path: Path) -> None:
    """As `require_writable_folder`, for a file that will be published."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the file to write")
    _require_regular(path)
    require_writable_folder(path.parent)


@contextlib.contextmanager
def exclusive(folder: Path, refusal: str) -> Iterator[None]:
    """Holds `folder` for this process or raises `refusal`. Any death of the holder frees it."""
    require_writable_folder(folder)
    with open(folder / "lock", "a") as lock:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not _try_lock(lock, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise InputError(refusal)
            time.sleep(_LOCK_SECONDS / 10)
        yield


def is_held(folder: Path) -> bool:
    """Whether a process is in `exclusive`. Not all file systems show that to other machines."""
    try:
        with open(folder / "lock") as lock:
            return not _try_lock(lock, fcntl.LOCK_SH)
    except OSError:
        return False


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
