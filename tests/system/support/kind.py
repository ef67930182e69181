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
    # If there are any, all the others count as slow.
    quick: Sequence[str] = ()

    def takes(self, file: str, test: str) -> bool:
        def is_among(names: Sequence[str]) -> bool:
            return file in names or test in names

        if any(map(is_among, self.not_for.values())):
            return False
        is_slow = is_among(self.slow) or (self.quick and not is_among(self.quick))
        return not is_slow or bool(os.environ.get("EVERY_CASE"))
