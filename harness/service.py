"""What the servers that are one process each have in common."""

import socket
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from harness.ports import reserve_port
from harness.process import Process
from harness.waiting import wait_for

START_SECONDS = 300


class Service(ABC):
    """Runs for the length of a `with` block, and keeps its ports from one start to the next."""

    process: Process

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if hasattr(self, "process"):
            self.kill()
        self._cleanup.close()

    @abstractmethod
    def start(self) -> None:
        """Starts a stopped server, and returns once it serves clients."""

    def stop(self) -> None:
        self.process.terminate(120)

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        """Kills it if it is running."""
        self.kill()
        self.start()

    def _prepare(self) -> None:  # noqa: B027 (some need nothing)
        """What must be done before the first start."""

    def _reserve_port(self) -> socket.socket:
        return self._cleanup.enter_context(reserve_port())

    def _temporary_folder(self) -> Path:
        prefix = f"leafcutter-{type(self).__name__.lower()}-"
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix=prefix)))

    def _wait_until(self, is_ready: Callable[[], object], *not_yet: type[Exception]) -> None:
        name = type(self).__name__

        def has_started_or_exited() -> bool:
            return not self.process.running or bool(is_ready())

        wait_for(has_started_or_exited, f"{name} to start", START_SECONDS, not_yet)
        if not self.process.running:
            raise ChildProcessError(f"{name} exited:\n{self.process.log[-4000:]}")
