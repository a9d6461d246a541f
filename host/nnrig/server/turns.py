"""Who has the device: one request at a time in order of arrival, or the holder of a lease."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from nnrig.server.limits import Limits, RefusalError


@dataclass
class _Lease:
    key: str
    expiry: asyncio.TimerHandle | None = None
    requests: int = 0
    """Under way. It does not run out meanwhile."""


class Turns:
    """Only the event loop uses this."""

    def __init__(self, limits: Limits, what: str = "device") -> None:
        self._limits, self._what = limits, what
        self._is_taken = False
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._lease: _Lease | None = None

    @property
    def queue(self) -> dict[str, int]:
        waiting = {"waiting": len(self._waiting), "limit": self._limits.queue}
        return {"busy": self._is_taken, "leased": self._lease is not None, **waiting}

    @asynccontextmanager
    async def turn(self, key: str | None, gone: asyncio.Future[None]) -> AsyncIterator[None]:
        """`key` is a lease's. `gone` ends when the client hangs up, which gives up its place."""
        if key is not None:
            async with self._under(self._held(key)):
                yield
            return
        await self._take(gone)
        try:
            yield
        finally:
            self._pass_on()

    async def grant(self, gone: asyncio.Future[None]) -> str:
        await self._take(gone)
        self._lease = _Lease(secrets.token_hex(16))
        self.renew(self._lease.key)
        return self._lease.key

    def renew(self, key: str) -> None:
        lease = self._held(key)
        if lease.expiry:
            lease.expiry.cancel()
        if not lease.requests:
            lease.expiry = asyncio.get_running_loop().call_later(self._limits.silence, self.end, key)

    def holds(self, key: str) -> bool:
        return self._lease is not None and secrets.compare_digest(self._lease.key.encode(), key.encode())

    def end(self, key: str) -> None:
        if self.holds(key):
            self._lease = None
            self._pass_on()

    def _held(self, key: str) -> _Lease:
        if not self._lease or not self.holds(key):
            raise RefusalError(
                410,
                f"This lease has ended: it was given back, or not renewed for {self._limits.silence:g} s, or the "
                "server has restarted. The model's state is lost. Start again.",
            )
        return self._lease

    @asynccontextmanager
    async def _under(self, lease: _Lease) -> AsyncIterator[None]:
        if lease.requests > self._limits.queue:
            raise RefusalError(429, f"{lease.requests} requests under this lease are waiting. Send fewer at once.")
        lease.requests += 1
        self.renew(lease.key)
        try:
            yield
        finally:
            lease.requests -= 1
            with suppress(RefusalError):  # it was given back meanwhile
                self.renew(lease.key)

    async def _take(self, gone: asyncio.Future[None]) -> None:
        if not self._is_taken:
            self._is_taken = True
            return
        if len(self._waiting) >= self._limits.queue:
            raise RefusalError(
                429, f"The {self._what} is busy, and its queue of {self._limits.queue} is full. Try again."
            )
        self._waiting.append(called := asyncio.get_running_loop().create_future())
        is_ours = False
        try:
            await asyncio.wait([called, gone], timeout=self._limits.wait, return_when=asyncio.FIRST_COMPLETED)
            is_ours = called.done() and not gone.done()
        finally:
            if not called.done():
                self._waiting.remove(called)
            elif not is_ours:
                self._pass_on()
        if not is_ours:
            how = "leased to another client" if self._lease else "busy"
            raise RefusalError(429, f"The {self._what} was still {how} after {self._limits.wait:g} s. Try again later.")

    def _pass_on(self) -> None:
        if self._waiting:
            self._waiting.popleft().set_result(None)
        else:
            self._is_taken = False
