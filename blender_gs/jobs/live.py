"""A training under way, for the viewport and the panel to show. None of it is Blender data."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from ..cli.protocol import show_request
from ..core.progress import Device, LiveSplats, Measurement
from ..kernels.backend import HostBuffer

__all__ = ["Live", "LiveSplats", "current"]


@dataclass(eq=False)
class Live:
    root_uid: int  # of the capture's empty, in whose coordinates the splats are
    replaces: frozenset[int] = frozenset()  # the objects that they are drawn in place of
    splats: LiveSplats | None = None  # a new value each time, whose blocks never change
    curve: list[Measurement] = field(default_factory=list)
    device: Device | None = None  # once the worker has chosen
    requests: IO[bytes] | None = None  # the worker's input, once it trains
    _is_watched: bool = False

    def watch(self, seconds: float = 0.0) -> None:
        """Asks the worker for the next snapshot.

        The more `seconds` the last took to draw, the later it comes.
        """
        if seconds or not self._is_watched:
            self._is_watched = True
            self._ask(seconds)

    def connect(self, requests: IO[bytes]) -> None:
        self.requests = requests
        if self._is_watched:
            self._ask(0.0)

    def begin(self, device: Device) -> None:
        """After a fault the worker begins again. It then repeats its curve, and has forgotten our request."""
        self.device, self.curve = device, []
        if self._is_watched:
            self._ask(0.0)

    def receive(self, header: dict[str, Any], output: Any) -> None:
        """Reads the blocks that follow a line of type "splats"."""
        shape = header.pop("blocks")
        buffer = HostBuffer(4 * math.prod(shape))
        content = buffer.read(buffer.nbytes)
        if output.readinto(content) == buffer.nbytes:  # or else the worker has died
            self._is_watched = False
            self.splats = LiveSplats(content.view(np.int32).reshape(shape), **header)

    def _ask(self, seconds: float) -> None:
        if self.requests:
            with suppress(OSError, ValueError):  # the training has ended or been stopped
                self.requests.write(show_request(seconds))
                self.requests.flush()


current: Live | None = None
