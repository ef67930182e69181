"""Deals out faults until the time or their number is reached, and reports."""

import argparse
import math
import secrets
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from chaos.phases import PHASES, Fault, Stage
from harness.process import unwind_on_signals

_FAULTS_BETWEEN_COMPARISONS = 50
# Otherwise most faults would strike a process that is still backing off from the one before.
_SHARE_AWAITING_RECOVERY = 0.4


@dataclass
class Tally:
    faults: Counter[str] = field(default_factory=Counter)
    writes: Counter[str] = field(default_factory=Counter)
    comparisons: int = 0
    slowest_delivery_seconds: float = 0


def deal(faults: list[Fault], random: Random) -> Iterator[Fault]:
    """One of each first, so that a short run meets every kind."""
    yield from random.sample(faults, len(faults))
    while True:
        yield from random.choices(faults, [fault.weight for fault in faults])


def run_phase(stage: Stage, seed: int, seconds: float, limit: float, tally: Tally) -> None:
    mirror, faults = stage
    random = Random(seed)
    started_at = time.monotonic()
    with (mirror.leafcutter.folder / "faults.log").open("w", buffering=1) as journal:
        for count, fault in enumerate(deal(faults, random), start=1):
            time.sleep(random.uniform(0, 0.2))
            print(time.strftime("%T"), mirror.process.log_path.name, fault.name, file=journal)
            fault.inflict(random)
            tally.faults[fault.name] += 1
            mirror.check_alive()
            if random.random() < _SHARE_AWAITING_RECOVERY:
                mirror.wait_for_delivery()
            elapsed = time.monotonic() - started_at
            is_last = count >= limit or (elapsed >= seconds and count >= len(faults))
            if is_last or count % _FAULTS_BETWEEN_COMPARISONS == 0:
                mirror.compare()
                mirror.search_for_secrets()
                print(
                    f"  {count} faults in {elapsed:.0f} s: both copies equal the source", flush=True
                )
            if is_last:
                break
    mirror.terminate()
    mirror.search_for_secrets()
    tally.writes += mirror.writer.counts
    tally.comparisons += mirror.comparisons
    tally.slowest_delivery_seconds = max(
        tally.slowest_delivery_seconds, mirror.slowest_delivery_seconds
    )


def print_faults(tally: Tally) -> None:
    print("\n| Fault | Times |\n|---|--:|")
    for name, count in tally.faults.most_common():
        print(f"| {name} | {count} |")
    print(f"| **All** | **{tally.faults.total()}** |\n", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument(
        "minutes", nargs="?", type=float, help="default: 1, unless --faults is given"
    )
    parser.add_argument("--faults", type=int, help="stop after so many")
    parser.add_argument(
        "--seed",
        type=int,
        default=secrets.randbelow(10**9),
        help="repeats the order of faults, though not their timing",
    )
    parser.add_argument("--source", choices=PHASES, help="only this phase")
    return parser.parse_args()


def main() -> int:
    unwind_on_signals()
    arguments = parse_arguments()
    phases = [arguments.source] if arguments.source else list(PHASES)
    seconds = 60 * (arguments.minutes or (math.inf if arguments.faults else 1)) / len(phases)
    limit = (arguments.faults or math.inf) / len(phases)
    tally = Tally()
    started_at = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="leafcutter-chaos-") as folder:
        try:
            for phase in phases:
                print(f"Seed {arguments.seed}, {phase} source", flush=True)
                with PHASES[phase](Path(folder) / phase, arguments.seed) as stage:
                    run_phase(stage, arguments.seed, seconds, limit, tally)
        except Exception:
            print_faults(tally)
            traceback.print_exc()
            kept = shutil.copytree(folder, f"{folder}-failed")
            print(f"FAILED with seed {arguments.seed}. Logs, state and faults.log are in {kept}")
            return 1
    print_faults(tally)
    print("Writes:", ", ".join(f"{count:,} {kind}" for kind, count in tally.writes.most_common()))
    print(f"The slowest delivery after a fault took {tally.slowest_delivery_seconds:.1f} s.")
    print(
        f"Passed with seed {arguments.seed} in {(time.monotonic() - started_at) / 60:.1f} minutes: "
        f"both copies equalled the source at all {tally.comparisons} comparisons, "
        "and no planted secret or password is in a sink, the state or a log."
    )
    return 0


sys.exit(main())
