"""A kind of sink, and the shared tests that cannot apply to it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from support.sinks import Sink


@dataclass(frozen=True)
class Kind:
    # Takes a way to get fixtures by name, and a name that no other sink has.
    make: Callable[[Callable[[str], Any], str], Sink]
    # For each reason, the tests or the files of tests that it rules out.
    not_for: Mapping[str, list[str]] = field(default_factory=dict)
    # Tests or files that apply, but take so long on this kind that they run only with EVERY_CASE=1.
    slow: Sequence[str] = ()

    def takes(self, file: str, test: str) -> bool:
        left_out = [*self.not_for.values(), () if os.environ.get("EVERY_CASE") else self.slow]
        return not any(file in names or test in names for names in left_out)
