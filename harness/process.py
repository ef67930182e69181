"""Child processes that are measured, and never outlive the harness."""

import atexit
import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

from harness.waiting import wait_for

_running: set["Process"] = set()


@atexit.register
def _kill_leftovers() -> None:
    for process in list(_running):
        process.kill()


def unwind_on_signals() -> None:
    """Makes Ctrl-C and SIGTERM leave `with` blocks quietly, which stops servers and tidies up."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def unwind(received: int, _frame: object) -> None:
        # A second signal would cut the tidying short.
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + received)

    for number in numbers:
        signal.signal(number, unwind)


class Process:
    """Starts at once. Standard error is appended to `log_path`; so is output, unless redirected."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log_path: Path,
        output_path: Path | None = None,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = Path(command[0]).name
        self.log_path = log_path
        self.status: int | None = None  # Negative for a signal; None while it runs.
        self._final_cpu_seconds = 0.0
        self._peak_rss_bytes = 0
        self._ended = threading.Event()
        self._started_at = self._ended_at = time.monotonic()
        with log_path.open("ab") as log, (output_path or log_path).open("ab") as output:
            self._log_offset = log.tell()
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                cwd=folder,
                env={**os.environ, **(environment or {})},
            )
        self.pid = self._child.pid
        _running.add(self)
        threading.Thread(target=self._reap, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    @property
    def log(self) -> str:
        """What this process has logged, without what earlier ones left in the file."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_offset)
            return log.read().decode(errors="replace")

    @property
    def elapsed_seconds(self) -> float:
        return (time.monotonic() if self.running else self._ended_at) - self._started_at

    @property
    def cpu_seconds(self) -> float:
        if self.running:
            with contextlib.suppress(psutil.NoSuchProcess):
                times = psutil.Process(self.pid).cpu_times()
                return float(times.user + times.system)
        self._ended.wait()
        return self._final_cpu_seconds

    @property
    def peak_rss_bytes(self) -> int:
        """The kernel's high-water mark, as last seen; wait() looks every 10 ms."""
        self._sample_peak_rss()
        return self._peak_rss_bytes

    def wait(self, timeout: float = 60) -> int:
        """Returns the exit status. Kills a process that takes too long."""
        deadline = time.monotonic() + timeout
        while not self._ended.wait(0.01):
            self._sample_peak_rss()
            if time.monotonic() > deadline:
                self.kill()
                raise TimeoutError(f"{self.name} ran for over {timeout:g} s:\n{self.log[-4000:]}")
        assert self.status is not None
        return self.status

    def wait_for_log(self, text: str, timeout: float = 60, count: int = 1) -> None:
        def seen() -> bool:
            was_running = self.running
            if self.log.count(text) >= count:
                return True
            if not was_running:
                raise ChildProcessError(f"{self.name} exited with {self.status}:\n{self.log}")
            return False

        try:
            wait_for(seen, f'"{text}" in the log of {self.name}', timeout, interval=0.02)
        except TimeoutError as error:
            error.add_note(self.log[-4000:])
            raise

    def send_signal(self, number: int) -> None:
        self._sample_peak_rss()
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        """`kill -9`, and waits until it is gone."""
        self.send_signal(signal.SIGKILL)
        self._ended.wait()

    def terminate(self, timeout: float = 30) -> int:
        """SIGTERM; returns the exit status."""
        self.send_signal(signal.SIGTERM)
        return self.wait(timeout)

    def _reap(self) -> None:
        _, wait_status, usage = os.wait4(self.pid, 0)
        self._ended_at = time.monotonic()
        self._final_cpu_seconds = usage.ru_utime + usage.ru_stime
        self.status = self._child.returncode = os.waitstatus_to_exitcode(wait_status)
        _running.discard(self)
        self._ended.set()

    def _sample_peak_rss(self) -> None:
        # Not ru_maxrss, which starts from the size of the Python process that forked the child.
        if self.running:
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{self.pid}/status").read_text()
                if found := re.search(r"VmHWM:\s+(\d+) kB", status):
                    self._peak_rss_bytes = max(self._peak_rss_bytes, int(found[1]) * 1024)
