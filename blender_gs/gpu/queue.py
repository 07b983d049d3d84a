"""A card's queue of work. With adapters.py, this makes every call to wgpu.

Dispatches are gathered, and submitted when the host next reads or writes, or before they could take too long.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..core.errors import DeviceFailure, OutOfMemory
from .shaders import Shader
from .shapes import CALL_BYTES

# Windows resets a card that has been busy with one submission for two seconds.
SUBMISSION_SECONDS = 1.0
MOST_GROUPS = 65535
BINDING_ALIGNMENT = 256
# WebGPU's defaults, which every card has. Asking for no more makes any card refuse a kernel that needs more.
_LIMITS = {
    "max-storage-buffers-per-shader-stage": 8,
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroups-per-dimension": MOST_GROUPS,
    "min-storage-buffer-offset-alignment": BINDING_ALIGNMENT,
    "min-uniform-buffer-offset-alignment": BINDING_ALIGNMENT,
}
_MOST_CALLS = 256  # in one submission
_BIND_GROUPS_KEPT = 4096
_STAGING_BYTES = 64 << 20  # that a transfer moves at once
_Usage = wgpu.BufferUsage


class Binding(NamedTuple):
    buffer: Any  # wgpu's
    offset: int
    size: int


class Queue:
    def __init__(self, adapter: Any, sizes: Mapping[str, int]) -> None:
        self.has_failed = False
        self._lock = threading.RLock()
        with self._guarded():
            self._device = adapter.request_device_sync(required_limits={**_LIMITS, **sizes})
            # Unless given, the sizes are the card's own. The shaders index with 32 bits.
            self.largest_buffer = min(self._device.limits["max-buffer-size"], 2**32 - BINDING_ALIGNMENT)
            largest_binding = min(self._device.limits["max-storage-buffer-binding-size"], self.largest_buffer)
            self.largest_binding: int = largest_binding & -BINDING_ALIGNMENT
            self._call_buffer = self._create(_MOST_CALLS * CALL_BYTES, _Usage.UNIFORM | _Usage.COPY_DST)
        self._calls = bytearray()
        self._seconds = 0.0
        self._encoder: Any = None
        self._pass: Any = None
        self._staging: Any = None
        self._pipelines: dict[tuple[object, ...], tuple[Any, Any]] = {}
        self._bind_groups: dict[tuple[object, ...], Any] = {}

    def create_buffer(self, nbytes: int) -> Any:
        with self._guarded():
            return self._create(nbytes, _Usage.STORAGE | _Usage.COPY_SRC | _Usage.COPY_DST)

    def forget_bindings(self) -> None:
        """Call this when a buffer is dropped: its bind groups would keep its memory."""
        self._bind_groups = {}

    def write(self, buffer: Any, offset: int, content: NDArray[np.uint8]) -> None:
        """Here and in `clear` and `read`, offsets and sizes are multiples of four."""
        with self._guarded():
            self.submit()  # the write comes before whatever is submitted next
            for start in range(0, len(content), _STAGING_BYTES):
                self._device.queue.write_buffer(
                    buffer, offset + start, content[start : start + _STAGING_BYTES]
                )
            if len(content) > 1 << 20:
                self._device.queue.submit([])  # which frees wgpu's copy

    def clear(self, buffer: Any, offset: int, nbytes: int) -> None:
        with self._guarded():
            self._commands().clear_buffer(buffer, offset, nbytes)

    def read(self, buffer: Any, offset: int, content: NDArray[np.uint8]) -> None:
        with self._guarded():
            for start in range(0, len(content), _STAGING_BYTES):
                part = content[start : start + _STAGING_BYTES]
                if self._staging is None or self._staging.size < len(part):
                    self._staging = self._create(len(part), _Usage.MAP_READ | _Usage.COPY_DST)
                self._commands().copy_buffer_to_buffer(buffer, offset + start, self._staging, 0, len(part))
                self.submit()
                self._staging.map_sync(wgpu.MapMode.READ, 0, len(part))
                try:
                    part[:] = np.frombuffer(self._staging.read_mapped(0, len(part), copy=False), np.uint8)
                finally:
                    self._staging.unmap()

    def dispatch(
        self,
        shader: Shader,
        constants: Mapping[str, int],
        bindings: tuple[Binding, ...],
        call: bytes,
        groups: int,
        seconds: float,
    ) -> None:
        """`bindings` are in the order of the shader's. `seconds` is the most that a weak card might need."""
        with self._guarded():
            if self._seconds + seconds > SUBMISSION_SECONDS or len(self._calls) == _MOST_CALLS * CALL_BYTES:
                self.submit()
            key = (shader.entry, *(constants[name] for name in shader.constants))
            if key not in self._pipelines:
                self._pipelines[key] = self._compile(shader, constants)
            pipeline, layout = self._pipelines[key]
            bind_group = self._bind_groups.get((key, bindings)) or self._bind(shader, layout, bindings)
            if len(self._bind_groups) > _BIND_GROUPS_KEPT:
                self.forget_bindings()
            self._bind_groups[key, bindings] = bind_group
            self._pass = self._pass or self._commands().begin_compute_pass()
            self._pass.set_pipeline(pipeline)
            self._pass.set_bind_group(0, bind_group, [len(self._calls)])
            self._pass.dispatch_workgroups(groups)
            self._calls += call.ljust(CALL_BYTES, b"\0")
            self._seconds += seconds

    def submit(self) -> None:
        with self._guarded():
            if self._encoder is None:
                return
            encoder, calls = self._commands(), self._calls
            self._encoder, self._calls, self._seconds = None, bytearray(), 0.0
            if calls:
                self._device.queue.write_buffer(self._call_buffer, 0, calls)
            self._device.queue.submit([encoder.finish()])

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (wgpu.GPUError, RuntimeError) as error:
                self.has_failed = True
                raise DeviceFailure(f"The GPU failed: {' '.join(str(error).split())}") from error

    def _create(self, nbytes: int, usage: int) -> Any:
        try:
            return self._device.create_buffer(size=nbytes, usage=usage)
        except wgpu.GPUError as error:  # wgpu reports a full card as a validation error too
            raise OutOfMemory(
                "The GPU has run out of memory. Close other programs that use it, or use the CPU."
            ) from error

    def _commands(self) -> Any:
        """The encoder, outside any pass."""
        if self._pass is not None:
            open_pass, self._pass = self._pass, None
            open_pass.end()
        self._encoder = self._encoder or self._device.create_command_encoder()
        return self._encoder

    def _compile(self, shader: Shader, constants: Mapping[str, int]) -> tuple[Any, Any]:
        kinds: dict[int, Any] = {number: {"type": "storage"} for number in shader.bindings.values()}
        kinds[shader.call_binding] = {"type": "uniform", "has_dynamic_offset": True}
        layout = self._device.create_bind_group_layout(
            entries=[
                {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
                for number, kind in kinds.items()
            ]
        )
        pipeline = self._device.create_compute_pipeline(
            layout=self._device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={
                "module": self._device.create_shader_module(code=shader.source),
                "entry_point": shader.entry,
                "constants": {number: constants[name] for name, number in shader.constants.items()},
            },
        )
        return pipeline, layout

    def _bind(self, shader: Shader, layout: Any, bindings: tuple[Binding, ...]) -> Any:
        bound = dict(zip(shader.bindings.values(), bindings, strict=True))
        bound[shader.call_binding] = Binding(self._call_buffer, 0, CALL_BYTES)
        entries = [{"binding": number, "resource": each._asdict()} for number, each in bound.items()]
        return self._device.create_bind_group(layout=layout, entries=entries)
