"""Loopback ports that no other process is given."""

import socket

LOOPBACK = "127.0.0.1"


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
