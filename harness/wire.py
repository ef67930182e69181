"""MongoDB's wire protocol, as far as a proxy needs it."""

import socket
import struct

import bson
from bson.codec_options import CodecOptions, DatetimeConversion

from harness.server import Document

_HEADER_BYTES = 16
_OP_MSG = 2013
_HAS_CHECKSUM = 1
_LENIENT: CodecOptions[Document] = CodecOptions(
    unicode_decode_error_handler="replace", datetime_conversion=DatetimeConversion.DATETIME_AUTO
)


def read_message(connection: socket.socket) -> bytes:
    """Raises ConnectionError when the peer has closed."""
    prefix = _read_exactly(connection, 4)
    return prefix + _read_exactly(connection, _int32(prefix, 0) - 4)


def parse_message(message: bytes) -> Document:
    """An OP_MSG's body, with its document sequences as arrays. Empty for any other message."""
    if _int32(message, 12) != _OP_MSG:
        return {}
    end = len(message) - (4 if _int32(message, _HEADER_BYTES) & _HAS_CHECKSUM else 0)
    body: Document = {}
    sequences: Document = {}
    offset = _HEADER_BYTES + 4
    while offset < end:
        is_sequence = message[offset]
        section = message[offset + 1 : offset + 1 + _int32(message, offset + 1)]
        if is_sequence:
            name, _, documents = section[4:].partition(b"\0")
            sequences[name.decode()] = bson.decode_all(documents, _LENIENT)
        else:
            body = bson.decode(section, _LENIENT)
        offset += 1 + len(section)
    return body | sequences


def _int32(data: bytes, offset: int) -> int:
    return int(struct.unpack_from("<i", data, offset)[0])


def _read_exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (piece := connection.recv(min(size - len(data), 1 << 20))):
            raise ConnectionError("closed by the peer")
        data += piece
    return bytes(data)
