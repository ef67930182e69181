"""Loopback ports that no other process is given."""

import socket
from typing import NamedTuple

LOOPBACK = "127.0.0.1"


class Port(NamedTuple):
    """For a proxy in front of a server's further port."""

    port: int


def reserve_port() -> socket.socket:
    """Binds a free port without listening, so connections to it are refused.

    While the socket is open the kernel hands its port to nobody else, yet a server that sets
    SO_REUSEADDR can listen on it, and again after a restart.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((LOOPBACK, 0))
    return reservation


def address_of(bound: socket.socket) -> str:
    return f"{LOOPBACK}:{bound.getsockname()[1]}"


def accepts_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
