"""Polling with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(  # noqa: UP047 (mypy may run on a Python that cannot parse type parameters)
    probe: Callable[[], T | None],
    what: str,
    timeout: float = 60,
    tolerate: tuple[type[Exception], ...] = (),
    interval: float = 0.05,
) -> T:
    """Returns the first true result of `probe`. The errors in `tolerate` count as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        last_error = None
        try:
            if result := probe():
                return result
        except tolerate as error:
            last_error = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s in vain for {what}") from last_error
        time.sleep(interval)
