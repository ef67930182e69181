"""One mongod or mongos."""

import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from pymongo import MongoClient
from pymongo.collection import Collection as PymongoCollection

from harness.ports import LOOPBACK, address_of, reserve_port
from harness.process import Process
from harness.waiting import wait_for

Document = dict[str, Any]
Client = MongoClient[Document]
Collection = PymongoCollection[Document]
Login = tuple[str, str]


def mongodb_uri(hosts: str, database: str = "", login: Login | None = None, **options: Any) -> str:
    user = f"{quote(login[0], safe='')}:{quote(login[1], safe='')}@" if login else ""
    query = urlencode(
        {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in options.items()
            if value is not None
        }
    )
    return f"mongodb://{user}{hosts}/{database}{'?' if query else ''}{query}"


class Server:
    """Keeps its port and its data from one start to the next."""

    process: Process

    def __init__(self, program: str, folder: Path, options: Sequence[str]) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self._reservation = reserve_port()
        self.address = address_of(self._reservation)
        self.port: int = self._reservation.getsockname()[1]
        self._command = [
            program,
            *("--bind_ip", LOOPBACK, "--port", str(self.port), "--nounixsocket"),
            *("--setParameter", "enableTestCommands=1"),
            *("--setParameter", "diagnosticDataCollectionEnabled=false"),
            *(("--dbpath", str(folder)) if program == "mongod" else ()),
            *options,
        ]
        self.launch()

    def launch(self) -> None:
        """Starts a stopped server, without waiting for it."""
        self.process = Process(self._command, self.folder / "server.log")

    def wait_until_listening(self) -> None:
        def accepts() -> bool:
            if not self.process.running:
                raise ChildProcessError(f"{self._command} exited:\n{self.process.log[-4000:]}")
            socket.create_connection((LOOPBACK, self.port), timeout=5).close()
            return True

        wait_for(accepts, f"{self.address} to listen", 120, tolerate=(ConnectionError,))

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        """Kills it if it is running, and returns once it listens again."""
        self.kill()
        self.launch()
        self.wait_until_listening()

    def close(self) -> None:
        self.kill()
        self._reservation.close()
