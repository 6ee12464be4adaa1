"""Finds the SGF files in folders and archives, and streams them in pieces of whole games."""

import bz2
import glob
import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from minigo.errors import InputError
from minigo.sgf import reading, syntax

MAX_UNPACKED_BYTES = 4 << 30  # of one archive
_PIECE_BYTES = 128 << 10

_SGF = (".sgf", ".sgfs")
_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARCHIVES = (".zip", *_TAR, *_COMPRESSED)
_FOREIGN_ARCHIVES = (".7z", ".rar", ".zst")
_FOREIGN_GAMES = (".gib", ".ngf", ".ugf", ".ugi")
_OF_INTEREST = (*_SGF, *_ARCHIVES, *_FOREIGN_ARCHIVES, *_FOREIGN_GAMES)
# A zip file raises RuntimeError for a password, or for a method that Python lacks.
_DAMAGE = (EOFError, RuntimeError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
_BETWEEN_GAMES = re.compile(rb"\)\s*+(?=" + syntax.GAME_START.pattern + rb")")

Read = TypeVar("Read")


class Piece(NamedTuple):
    """A file, or a part of a large one."""

    name: str  # the file's path, which may go on inside an archive
    contents: bytes | InputError
    is_first: bool = True

    def games(self, read: Callable[[bytes], Iterable[Read]]) -> Iterable[Read | InputError]:
        """What `read` makes of its contents, or why it has none."""
        return [self.contents] if isinstance(self.contents, InputError) else read(self.contents)

    def place(self, number: int) -> str:
        """For messages about a game, by its number in the file."""
        return f"{self.name}, game {number}" if isinstance(self.contents, bytes) else self.name


class UnreadFormatError(InputError):
    """A file may hold games, but not in a form that is read."""


def pieces(names: Sequence[str]) -> Iterator[Piece]:
    """Those of the files that `paths` finds."""
    return (piece for path in paths(names) for piece in _of_path(path))


def paths(names: Sequence[str]) -> Iterator[Path]:
    """Expands files, folders and globs. Each file comes once, and always in the same order."""
    roots = _roots(names)  # Wrong names are refused now, and not after hours.
    visited: set[str] = set()
    return (path for root in roots for path in _files_under(root, visited))


def _roots(names: Sequence[str]) -> list[Path]:
    if not names:
        raise InputError("name at least one file or folder of SGF games")
    found: dict[Path, Path] = {}
    for name in names:
        if "://" in name:
            raise InputError(f"{name} is a URL; give a local or mounted path")
        path = os.path.expanduser(name)
        matches = [path] if os.path.lexists(path) else sorted(glob.glob(path, recursive=True))
        if not matches:
            raise InputError(f"{name} does not exist")
        if not any(next(_files_under(Path(match), set()), None) for match in matches):
            raise InputError(f"{name} holds no *.sgf files, and no archives of them")
        found.update({Path(os.path.realpath(match)): Path(match) for match in matches})
    return [
        path
        for real, path in found.items()
        if found.keys().isdisjoint(real.parents) or (path.is_file() and not _is_wanted(path.name))
    ]


def _is_wanted(name: str) -> bool:
    # Hidden files are unfinished, or are what macOS adds when it copies a folder.
    return name.lower().endswith(_OF_INTEREST) and not os.path.basename(name).startswith(".")


def _files_under(root: Path, visited: set[str]) -> Iterator[Path]:
    """A file that is named may be called anything. A closed folder comes too, to be reported.

    Links are followed, but not into a folder that has been `visited`.
    """
    if not root.is_dir():
        yield root
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        inside = (Path(folder, name) for name in subfolders)
        yield from (path for path in inside if not os.access(path, os.R_OK | os.X_OK))
        yield from (Path(folder, name) for name in sorted(names) if _is_wanted(name))


def _of_path(path: Path) -> Iterator[Piece]:
    """If an archive is damaged, the games before the damage have been yielded."""
    try:
        if path.is_dir():
            raise InputError("it is a folder that may not be read")
        if path.exists() and not path.is_file():  # A pipe might never end.
            raise InputError("it is not a file")
        if path.name.lower().endswith(".zip"):
            yield from _of_zip(path)
        elif path.name.lower().endswith(_TAR):
            yield from _of_tar(path)
        elif unpack := _COMPRESSED.get(path.suffix.lower()):
            with unpack(path) as stream:
                yield from _of_stream(str(path), stream, path.stem)
        else:
            with open(path, "rb") as stream:
                yield from _of_stream(str(path), stream, path.name, path.stat().st_size)
    except InputError as error:
        yield Piece(str(path), error)
    except (OSError, ValueError, *_DAMAGE) as error:
        first_line = str(error).partition(":\n")[0]
        cause = getattr(error, "strerror", None) or f"it cannot be unpacked: {first_line}"
        yield Piece(str(path), InputError(cause))


def _of_zip(path: Path) -> Iterator[Piece]:
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if _is_wanted(each.filename)]
        _require_within_limit(sum(member.file_size for member in members))
        if not members:
            raise InputError("it holds no *.sgf files")
        for member in members:
            name = f"{path}/{member.filename}"
            try:
                with archive.open(member) as stream:
                    yield from _of_stream(name, stream, member.filename, member.file_size)
            except (OSError, *_DAMAGE) as error:  # Unlike those of a tar file, the others are safe.
                cause = "it needs a password" if member.flag_bits & 1 else error
                yield Piece(name, InputError(f"it cannot be unpacked: {cause}"))


def _of_tar(path: Path) -> Iterator[Piece]:
    has_games = False
    with tarfile.open(path, "r:*") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
            _require_within_limit(member.offset_data + member.size)
            if member.isfile() and _is_wanted(member.name):
                stream, has_games = archive.extractfile(member), True
                assert stream
                yield from _of_stream(f"{path}/{member.name}", stream, member.name, member.size)
        # tarfile takes a damaged header for the end, which is really two blocks of zeros.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is damaged or cut short")
    if not has_games:
        raise InputError("it holds no *.sgf files")


def _require_within_limit(unpacked: int) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB; split it")


def _of_stream(name: str, stream: IO[bytes], own_name: str, size: int = 0) -> Iterator[Piece]:
    """`own_name` is the file's once it is unpacked, and `size` is 0 if that is not known."""
    suffix = os.path.splitext(own_name)[1].lower()
    if suffix in _FOREIGN_GAMES:
        yield Piece(name, UnreadFormatError(f"{suffix} files are not read; save it as SGF"))
    elif suffix in _FOREIGN_ARCHIVES:
        yield Piece(name, UnreadFormatError(f"{suffix} archives are not read; unpack it first"))
    elif suffix in _ARCHIVES:
        yield Piece(name, UnreadFormatError("an archive in an archive is not read; unpack one"))
    elif size > reading.MAX_FILE_BYTES:
        yield Piece(name, InputError(reading.TOO_LARGE))
    else:
        for number, contents in enumerate(_cut_between_games(stream)):
            yield Piece(name, contents, is_first=number == 0)


def _cut_between_games(stream: IO[bytes]) -> Iterator[bytes | InputError]:
    held, total = b"", 0
    # Reading twice as much each time keeps the search linear where there is no place to cut.
    while chunk := stream.read(max(_PIECE_BYTES, min(len(held), reading.MAX_FILE_BYTES - total))):
        if (total := total + len(chunk)) > reading.MAX_FILE_BYTES:
            yield InputError(reading.TOO_LARGE)
            return
        if cut := max((match.end() for match in _BETWEEN_GAMES.finditer(held)), default=0):
            yield held[:cut]
        held = held[cut:] + chunk
    yield held
