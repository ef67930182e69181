"""A kind of sink, and the shared tests that cannot apply to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from support.sinks import Sink


@dataclass(frozen=True)
class Kind:
    # Takes a way to get fixtures by name, and a name that no other sink has.
    make: Callable[[Callable[[str], Any], str], Sink]
    # For each reason, the tests or the files of tests that it rules out.
    not_for: Mapping[str, list[str]] = field(default_factory=dict)

    def takes(self, file: str, test: str) -> bool:
        return not any(file in names or test in names for names in self.not_for.values())
