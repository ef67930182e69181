"""The faults that strike the broker and the workers."""

import signal
import time
from functools import partial
from random import Random

from chaos import faults
from chaos.faults import Fault
from chaos.mirror import Mirror
from chaos.sink_faults import on_connections, stop
from chaos.supervision import terminate
from chaos.workers import MOST, USUAL_COUNT, Workers


def freeze_broker(mirror: Mirror, random: Random) -> None:
    mirror.topics.broker.process.send_signal(signal.SIGSTOP)
    time.sleep(faults.stall_seconds(random))
    mirror.topics.broker.process.send_signal(signal.SIGCONT)


def kill_worker(workers: Workers, random: Random) -> None:
    workers.take_one(random).kill()
    workers.add(USUAL_COUNT - len(workers.processes))


def terminate_worker(workers: Workers, random: Random) -> None:
    terminate(workers.take_one(random))
    workers.add(USUAL_COUNT - len(workers.processes))


def add_worker(workers: Workers, random: Random) -> None:
    if len(workers.processes) == MOST:
        terminate(workers.take_one(random))
    workers.add()


def freeze_worker(mirror: Mirror, random: Random) -> None:
    """Until the others have its partitions, and have written newer versions."""
    process = random.choice(mirror.workers.processes)
    process.send_signal(signal.SIGSTOP)
    # Enough that some are likely to be in its partitions.
    for _ in range(3):
        mirror.wait_for_delivery()
    process.send_signal(signal.SIGCONT)


def kafka_faults(mirror: Mirror) -> list[Fault]:
    return [
        *on_connections("Kafka", mirror.topics.proxy),
        Fault("Kafka broker killed", 2, partial(stop, mirror, mirror.topics), is_slow=True),
        Fault("Kafka broker frozen", 2, partial(freeze_broker, mirror)),
        Fault("a worker killed", 5, partial(kill_worker, mirror.workers)),
        Fault("a worker terminated", 2, partial(terminate_worker, mirror.workers)),
        Fault("a worker added", 4, partial(add_worker, mirror.workers)),
        Fault("a worker frozen", 3, partial(freeze_worker, mirror)),
    ]
