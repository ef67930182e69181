"""The records that resolver.c serves."""

import struct
from pathlib import Path

from support.shims import preloading

_TXT, _SRV, _INTERNET = 16, 33, 1


class Zone:
    """A process with `environment` sees these records, and asks no name server."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.environment = preloading("resolver", folder) | {"DNS_ANSWERS": str(folder)}

    def add_cluster(self, name: str, host: str, port: int, options: str) -> None:
        """The two records behind `mongodb+srv://NAME`."""
        self._add(f"_mongodb._tcp.{name}", _SRV, struct.pack("!3H", 0, 0, port) + _encoded(host))
        self._add(name, _TXT, _counted(options))

    def _add(self, name: str, kind: int, data: bytes) -> None:
        header = struct.pack("!6H", 0, 0x8180, 1, 1, 0, 0)  # No error, one question, one answer.
        question = _encoded(name) + struct.pack("!2H", kind, _INTERNET)
        answer = question + struct.pack("!IH", 60, len(data)) + data
        (self._folder / f"{name}.{kind}").write_bytes(header + question + answer)


def _counted(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()


def _encoded(name: str) -> bytes:
    return b"".join(map(_counted, [*name.split("."), ""]))
