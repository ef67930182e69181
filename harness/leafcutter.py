"""The program under test, run as a user would run it."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from harness.process import Process

STARTED = "following changes"
RESYNC_BEGUN = "resync of"


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    process: Process

    def json(self) -> Any:
        return json.loads(self.stdout)

    def expect(self, status: int = 0) -> Self:
        if self.status != status:
            raise AssertionError(
                f"exit status {self.status}, not {status}:\n{self.stdout}{self.stderr[-4000:]}"
            )
        return self


class Leafcutter:
    """One configuration file in `folder`, which is also where commands run and their logs go.

    Leaving a `with` block kills whatever is still running.
    """

    def __init__(
        self,
        folder: Path,
        config: Mapping[str, Any] | str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.config_path = folder / "leafcutter.yaml"
        self.state_path = folder / "leafcutter-state.db"  # Unless the file names another.
        self.environment = dict(environment or {})
        self._processes: list[Process] = []
        self._cleanup = ExitStack()
        if config is not None:
            self.configure(config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def configure(self, config: Mapping[str, Any] | str) -> None:
        text = config if isinstance(config, str) else yaml.safe_dump(dict(config), sort_keys=False)
        self.config_path.write_text(text)

    def spawn(self, *arguments: str) -> Process:
        """Starts a command in the background."""
        descriptor, log = tempfile.mkstemp(".log", f"{len(self._processes):04}-", self.folder)
        os.close(descriptor)
        command = [os.environ["LEAFCUTTER"], *arguments, "-c", self.config_path.name]
        process = Process(
            command, Path(log), _output_path(Path(log)), self.folder, self.environment
        )
        self._processes.append(process)
        return self._cleanup.enter_context(process)

    def start(self, timeout: float = 60) -> Process:
        """Starts `run`, and returns once it follows changes."""
        process = self.spawn("run")
        process.wait_for_log(STARTED, timeout)
        return process

    def command(self, *arguments: str, timeout: float = 120) -> Outcome:
        """Runs a command to its end."""
        process = self.spawn(*arguments)
        status = process.wait(timeout)
        stdout = _output_path(process.log_path).read_text(errors="replace")
        return Outcome(status, stdout, process.log, process)

    def run_once(self, timeout: float = 120) -> Outcome:
        """`run --once`, which must succeed."""
        return self.command("run", "--once", timeout=timeout).expect(0)

    def delete_state(self) -> None:
        for file in self.state_path.parent.glob(f"{self.state_path.name}*"):
            file.unlink()

    @property
    def logs(self) -> str:
        """Of every command so far."""
        return "".join(process.log for process in self._processes)


def _output_path(log_path: Path) -> Path:
    return log_path.with_suffix(".out")
