"""Keeps a server's device for one client."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nnrig.client.connection import Connection
from nnrig.client.protocol import LEASE, VERSION
from nnrig.errors import NnrigError, TargetError


@contextmanager
def leased(connection: Connection, timeout: float, wait: float) -> Iterator[dict[str, Any]]:
    """Gives the server's grant, and renews it until the block ends. If this process dies, the lease runs out."""
    grant = connection.json("POST", "/lease", timeout, wait)
    if grant.get("version") != VERSION:
        raise TargetError(
            f"{connection.uri} speaks version {grant.get('version')} of the protocol, and this nnrig version "
            f"{VERSION}. Use the same nnrig at both ends."
        )
    headers, has_ended = {LEASE: grant["lease"]}, threading.Event()

    def renew() -> None:
        while not has_ended.wait(grant["seconds"] / 4):
            with suppress(NnrigError):  # the holder's next request says what became of the lease
                connection.request("PUT", "/lease", grant["seconds"] / 4, headers=headers)

    def give_back() -> None:
        has_ended.set()
        renewer.join()
        connection.request("DELETE", "/lease", grant["seconds"], headers=headers)

    renewer = threading.Thread(target=renew, name="nnrig lease", daemon=True)
    renewer.start()
    try:
        yield grant
    except BaseException:
        with suppress(NnrigError):
            give_back()
        raise
    give_back()
