"""Markdown tables of measurements, and of how they compare with the targets."""

import sys
from collections.abc import Sequence
from statistics import median

MEBIBYTE = 2**20
# The default `memory` budget, and what the process may use beside it.
MEMORY_LIMIT_MIB = 64 + 40


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def with_spread(values: Sequence[float], style: str) -> str:
    """The median, then the least and the greatest."""
    spread = f" ({min(values):{style}} to {max(values):{style}})" if len(values) > 1 else ""
    return f"{median(values):{style}}{spread}"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |", flush=True)


class Verdicts:
    def __init__(self) -> None:
        self._rows: list[list[str]] = []

    def at_least(self, what: str, value: float, target: float, unit: str = "x") -> None:
        self._add(what, value, f"at least {target:g}", unit, value >= target)

    def at_most(self, what: str, value: float, target: float, unit: str = "x") -> None:
        self._add(what, value, f"at most {target:g}", unit, value <= target)

    def within_memory(self, what: str, peak_rss_bytes: float) -> None:
        self.at_most(f"{what}: peak memory", peak_rss_bytes / MEBIBYTE, MEMORY_LIMIT_MIB, " MiB")

    def print(self) -> None:
        print_table("Against the targets", ["", "Measured", "Target", "Met"], self._rows)

    def _add(self, what: str, value: float, target: str, unit: str, is_met: bool) -> None:
        self._rows.append(
            [what, f"{value:.3g}{unit}", target + unit, "yes" if is_met else "**no**"]
        )
