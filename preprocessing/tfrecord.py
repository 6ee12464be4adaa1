"""TFRecord files of `tf.train.Example`, without TensorFlow.

A frame is a u64 length, its checksum, the data and its checksum, all little-endian.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import struct
import zlib
from typing import Any, Iterable, Iterator

import google_crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from minigo.errors import InputError
from preprocessing import remote
from preprocessing.remote import Location

MAX_RECORD_BYTES = 1 << 20  # A 19x19 position takes about 9 kB.
_CHUNK_BYTES = 1 << 20
_RECORDS_AT_ONCE = 1024
_HEADER_BYTES = 12
_CHECKSUM_BYTES = 4
_GZIP_MAGIC = b"\x1f\x8b"
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS | 16}
_KEY_FIELD = 0x0A  # the first byte of a map entry that starts with its key

# The wire format of TensorFlow's example.proto, in a pool of its own to avoid a clash with it.
# `Entries` is the same format with the map's entries left as bytes, and `Entry` is one of those.
_SCHEMA = """
name: "example.proto"  syntax: "proto3"
message_type { name: "Bytes"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Ints"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature"
  field { name: "bytes_list" number: 1 type_name: "Bytes" }
  field { name: "float_list" number: 2 type_name: "Floats" }
  field { name: "int64_list" number: 3 type_name: "Ints" } }
message_type { name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "FeatureEntry" }
  nested_type { name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: "Feature" } } }
message_type { name: "Example"
  field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Entries"
  field { name: "features" number: 1 type_name: "Bytes" } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Feature" } }
"""
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
if hasattr(message_factory, "GetMessageClass"):
    _message_class = message_factory.GetMessageClass
else:  # protobuf 3, which TensorFlow 2.6 needs
    _message_class = message_factory.MessageFactory(_POOL).GetPrototype
Example, _Entries, _Entry = (
    _message_class(_POOL.FindMessageTypeByName(name)) for name in ("Example", "Entries", "Entry")
)


def parse_columns(records: Iterable[bytes]) -> dict[str, Any]:
    """Maps each key of serialised examples to one `Feature` that holds all its values, in order.

    Protobuf merges messages that are joined end to end, and appends their lists. That is several
    times as fast as visiting each key of each example from Python.
    """
    by_key = collections.defaultdict(list)
    try:
        for entry in _Entries.FromString(b"".join(records)).features.value[:]:
            if entry[0] != _KEY_FIELD:
                entry = _Entry.FromString(entry).SerializeToString()
            by_key[entry[: 2 + entry[1]]].append(entry)
        columns = [_Entry.FromString(b"".join(entries)) for entries in by_key.values()]
    except (DecodeError, IndexError):
        raise InputError("a record is not a tf.train.Example") from None
    return {column.key: column.value for column in columns}


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def dumps(records: Iterable[bytes]) -> bytes:
    """The contents of a zlib file that holds `records`. Few are in memory uncompressed."""
    compressor, remaining, parts = zlib.compressobj(3), iter(records), []
    while some := frames(itertools.islice(remaining, _RECORDS_AT_ONCE)):
        parts.append(compressor.compress(some))
    return b"".join([*parts, compressor.flush()])


def frames(records: Iterable[bytes]) -> bytes:
    """The same, uncompressed."""
    parts = []
    for record in records:
        length = struct.pack("<Q", len(record))
        parts += [length, _checksum(length), record, _checksum(record)]
    return b"".join(parts)


def compression_of(path: Location) -> str:
    """`ZLIB`, `GZIP` or empty, as TensorFlow names them. The contents tell, not the file's name."""
    with remote.reading(path) as file:
        return _compression(file.read(_HEADER_BYTES))


def _compression(head: bytes) -> str:
    if _checksum(head[:8]) == head[8:_HEADER_BYTES]:
        return ""
    return "GZIP" if head.startswith(_GZIP_MAGIC) else "ZLIB"


def _decompress(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    stream, compressed = zlib.decompressobj(_WINDOW_BITS[compression]), b""
    while True:
        compressed = compressed or next(chunks, b"")
        try:
            chunk = stream.decompress(compressed, _CHUNK_BYTES)
        except zlib.error:
            raise InputError("it is damaged or not a TFRecord file") from None
        if not (compressed or chunk or stream.eof):
            raise InputError("it is cut short")
        yield chunk
        compressed = stream.unconsumed_tail
        if stream.eof:
            compressed = stream.unused_data or next(chunks, b"")
            if not compressed:
                return
            if compression != "GZIP":  # gzip files may be joined end to end.
                raise InputError("it has extra bytes after its end")
            stream = zlib.decompressobj(_WINDOW_BITS[compression])


@contextlib.contextmanager
def opened(path: Location) -> Iterator[tuple[str, Iterator[bytes]]]:
    """A file's compression, and its records as `read` gives them.

    The file is opened once and read in order, since each opening of a remote one is a download.
    """
    with remote.reading(path) as file:
        head = file.read(_CHUNK_BYTES)
        chunks = itertools.chain([head], iter(lambda: file.read(_CHUNK_BYTES), b""))
        compression = _compression(head)
        yield compression, _records(_decompress(chunks, compression) if compression else chunks)


def read(path: Location) -> Iterator[bytes]:
    """Yields a file's records in bounded memory. Raises InputError on reaching any damage."""
    with opened(path) as (_, records):
        yield from records


def unframed(data: bytes) -> list[bytes]:
    """The reverse of `frames`. Raises InputError on any damage."""
    return list(_records(iter([data])))


def _records(contents: Iterator[bytes]) -> Iterator[bytes]:
    data = b""
    for chunk in contents:
        data += chunk
        at = 0
        while at + _HEADER_BYTES <= len(data):
            start = at + _HEADER_BYTES
            (length,) = struct.unpack_from("<Q", data, at)
            if _checksum(data[at : at + 8]) != data[at + 8 : start]:
                raise InputError("it is damaged or not a TFRecord file")
            if length > MAX_RECORD_BYTES:
                raise InputError(f"it has a record of more than {MAX_RECORD_BYTES} bytes")
            end = start + length
            if end + _CHECKSUM_BYTES > len(data):
                break
            record, at = data[start:end], end + _CHECKSUM_BYTES
            if _checksum(record) != data[end:at]:
                raise InputError("a record has a wrong checksum")
            yield record
        data = data[at:]
    if data:
        raise InputError("its last record is cut short")
