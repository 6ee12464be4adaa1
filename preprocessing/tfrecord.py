"""zlib-compressed TFRecord files of `tf.train.Example`, without TensorFlow.

A frame is a u64 length, its checksum, the data and its checksum, all little-endian.
"""

from __future__ import annotations

import struct
import zlib
from pathlib import Path
from typing import Any, Iterable, Iterator

import google_crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from minigo.errors import InputError

MAX_RECORD_BYTES = 1 << 20  # A 19x19 position takes about 9 kB.
_CHUNK_BYTES = 1 << 20
_HEADER_BYTES = 12
_CHECKSUM_BYTES = 4

# The wire format of TensorFlow's example.proto, in a pool of its own to avoid a clash with it.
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
"""
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
Example: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Example"))


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def dumps(records: Iterable[bytes]) -> bytes:
    """The contents of a file that holds `records`."""
    parts = []
    for record in records:
        length = struct.pack("<Q", len(record))
        parts += [length, _checksum(length), record, _checksum(record)]
    return zlib.compress(b"".join(parts), 3)


def _decompress(path: Path) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    with open(path, "rb") as file:
        while not stream.eof:
            compressed = stream.unconsumed_tail or file.read(_CHUNK_BYTES)
            try:
                chunk = stream.decompress(compressed, _CHUNK_BYTES)
            except zlib.error:
                raise InputError("it is damaged or not compressed with zlib") from None
            if not (compressed or chunk or stream.eof):
                raise InputError("it is cut short")
            yield chunk
        if stream.unused_data or file.read(1):
            raise InputError("it has extra bytes after its end")


def read(path: Path) -> Iterator[bytes]:
    """Yields a file's records in bounded memory. Raises InputError on reaching any damage."""
    data = b""
    for chunk in _decompress(path):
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
