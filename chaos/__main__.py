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

from chaos.faults import Fault
from chaos.kafka_faults import kafka_faults
from chaos.mirror import Mirror
from chaos.outages import run_outages
from chaos.phases import PHASES, Stage
from chaos.sink_faults import sink_faults
from harness.opensearch import OpenSearch
from harness.process import unwind_on_signals

_FAULTS_BETWEEN_COMPARISONS = 50
# Otherwise most faults would strike a process that is still backing off from the one before.
_SHARE_AWAITING_RECOVERY = 0.4


@dataclass
class Tally:
    faults: Counter[str] = field(default_factory=Counter)
    writes: Counter[str] = field(default_factory=Counter)
    comparisons: int = 0
    logged_changes: int = 0
    times_behind: int = 0
    slowest_delivery_seconds: float = 0

    def add(self, mirror: Mirror) -> None:
        self.writes += mirror.shop.writer.counts + Counter(burst=mirror.shop.bursts)
        self.comparisons += mirror.comparisons
        self.logged_changes += mirror.logged_changes
        self.times_behind += mirror.leafcutter.logs.count("falls behind")
        self.slowest_delivery_seconds = max(
            self.slowest_delivery_seconds, mirror.slowest_delivery_seconds
        )


def deal(opening: list[Fault], faults: list[Fault], random: Random) -> Iterator[Fault]:
    """Each of `opening` first, so that a short run meets every kind."""
    yield from random.sample(opening, len(opening))
    while True:
        yield from random.choices(faults, [fault.weight for fault in faults])


def run_phase(stage: Stage, seed: int, seconds: float, limit: float, tally: Tally) -> None:
    mirror, own_faults = stage
    on_sinks = sink_faults(mirror) + kafka_faults(mirror)
    new_on_sinks = [fault for fault in on_sinks if fault.name not in tally.faults]
    opening = [fault for fault in own_faults + new_on_sinks if not fault.is_slow]
    random = Random(seed)
    started_at = time.monotonic()
    with (mirror.leafcutter.folder / "faults.log").open("w", buffering=1) as journal:
        for count, fault in enumerate(deal(opening, own_faults + on_sinks, random), start=1):
            time.sleep(random.uniform(0, 0.2))
            print(time.strftime("%T"), mirror.process.log_path.name, fault.name, file=journal)
            fault.inflict(random)
            tally.faults[fault.name] += 1
            mirror.check_alive()
            if random.random() < _SHARE_AWAITING_RECOVERY:
                mirror.wait_for_delivery()
            elapsed = time.monotonic() - started_at
            is_last = count >= limit or (elapsed >= seconds and count >= len(opening))
            if is_last or count % _FAULTS_BETWEEN_COMPARISONS == 0:
                mirror.compare()
                mirror.search_for_secrets()
                print(
                    f"  {count} faults in {elapsed:.0f} s: every sink equals the source", flush=True
                )
            if is_last:
                break
    mirror.terminate()
    mirror.workers.terminate()
    mirror.search_for_secrets()
    tally.add(mirror)


def run_phases(
    arguments: argparse.Namespace, folder: Path, search: OpenSearch, tally: Tally
) -> None:
    phases = [arguments.source] if arguments.source else list(PHASES)
    seconds = 60 * (arguments.minutes or (math.inf if arguments.faults else 1)) / len(phases)
    limit = (arguments.faults or math.inf) / len(phases)
    try:
        for phase in phases:
            print(f"Seed {arguments.seed}, {phase} source", flush=True)
            with PHASES[phase](folder / phase, arguments.seed, search) as stage:
                run_phase(stage, arguments.seed, seconds, limit, tally)
    finally:
        print_faults(tally)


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
    parser.add_argument(
        "--outages",
        nargs="?",
        type=float,
        const=60,
        metavar="SECONDS",
        help="instead of random faults, stop each sink in turn for so long (default: 60)",
    )
    arguments = parser.parse_args()
    if arguments.outages is not None and (
        arguments.minutes or arguments.faults or arguments.source
    ):
        parser.error("--outages goes with no other option but --seed")
    return arguments


def main() -> int:
    unwind_on_signals()
    arguments = parse_arguments()
    tally = Tally()
    started_at = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="leafcutter-chaos-") as folder, OpenSearch() as search:
        try:
            if arguments.outages is None:
                run_phases(arguments, Path(folder), search, tally)
            else:
                tally.add(run_outages(Path(folder), arguments.seed, search, arguments.outages))
        except Exception:
            traceback.print_exc()
            kept = shutil.copytree(folder, f"{folder}-failed")
            print(f"FAILED with seed {arguments.seed}. Logs, state and faults.log are in {kept}")
            return 1
    print("Writes:", ", ".join(f"{count:,} {kind}" for kind, count in tally.writes.most_common()))
    print(f"A sink fell behind the others {tally.times_behind} times.")
    print(f"The slowest delivery after a fault took {tally.slowest_delivery_seconds:.1f} s.")
    print(
        f"Passed with seed {arguments.seed} in {(time.monotonic() - started_at) / 60:.1f} minutes: "
        f"every sink equalled the source at all {tally.comparisons} comparisons, "
        f"the logs held {tally.logged_changes:,} changes in the source's order, "
        "and no planted secret or password is in a sink, the state or a log."
    )
    return 0


sys.exit(main())
