"""One request that has been let in and read, and the state that all requests share."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from typing import TypeVar

from starlette.requests import Request

from nnrig.client.protocol import LEASE
from nnrig.nnm.reader import ModelFile
from nnrig.server.bodies import Part
from nnrig.server.limits import Limits
from nnrig.server.served import Served
from nnrig.server.station import Station
from nnrig.server.turns import Turns
from nnrig.server.uploads import Uploads

_Result = TypeVar("_Result")


class Service:
    def __init__(self, station: Station, limits: Limits, served: Served | None) -> None:
        self.station, self.limits = station, limits
        self.turns, self.uploads = Turns(limits), Uploads(limits)
        self.compiler_turns, self.compiler = Turns(limits, "compiler"), ThreadPoolExecutor(1, "nnrig compiler")
        self.served = served
        """Replaced only in a turn."""
        self.borrowed: tuple[str, ModelFile] | None = None
        """A lease, and the file that it put on the device for itself."""

    @property
    def device(self) -> dict[str, object]:
        return {"target": self.station.name, **asdict(self.station.info), "guarded": self.station.is_guarded}


@dataclass(frozen=True)
class Exchange:
    service: Service
    request: Request
    body: Part
    gone: asyncio.Future[None]
    """Ends when the client hangs up."""
    model_id: str | None
    """Of the model that the client names, or else of the one that was served when its request began."""

    @property
    def lease(self) -> str | None:
        return self.request.headers.get(LEASE)

    async def in_turn(self, work: Callable[[], _Result]) -> _Result:
        """Does the work in the device's thread, while no other client's can come between."""
        async with self.service.turns.turn(self.lease, self.gone):
            return await self.service.station.call(work)

    @asynccontextmanager
    async def compiling(self, work: Callable[[], _Result]) -> AsyncIterator[Callable[[], _Result]]:
        """Gives the work back for a turn to call, and does it first while others use the device, where that is safe.

        A lease's holder has the device anyway. And a run that this process times would count the compiler's share
        of the interpreter as its own time.
        """
        service = self.service
        if self.lease is not None or service.station.info.time_unit == "nanoseconds":
            yield work
            return
        async with service.compiler_turns.turn(None, self.gone):  # to the end, so that results cannot pile up
            result = await asyncio.get_running_loop().run_in_executor(service.compiler, work)
            yield lambda: result
