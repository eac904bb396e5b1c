"""A libcuda with no GPU behind it, under the real cuda-bindings.

Nothing that is queued on a stream happens until something waits for it, so a missing wait shows as stale data.
"""

import ctypes
import itertools
import sys
import threading
from collections import Counter
from ctypes import c_float, c_int, c_size_t

import numpy as np

LIBCUDA_SOURCE = """
void *(*look_up)(const char *);
int (*holds_gil)(void), (*wait_in_python)(void *), waits_with_gil;
int wait_for_event(void *event) { waits_with_gil += holds_gil(); return wait_in_python(event); }
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long long flags, int *status) {
    *function = look_up(name);
    return 0;
}
"""
INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_CONTEXT, INVALID_HANDLE = 1, 2, 100, 201, 400
NOT_READY, ILLEGAL_ADDRESS, CAPTURE_UNSUPPORTED = 600, 700, 900
COPY_MS, KERNEL_MS = 0.25, 4.0
_CONTEXT = 7
_NEED_NO_CONTEXT = ("cuInit", "cuDriver", "cuDevice", "cuCtxSetCurrent")
_WORD = 2**32 - 1  # every argument is read as 64 bits, and the top half of an int's register is undefined


def view(address, count, dtype=np.uint8):
    return np.frombuffer((ctypes.c_uint8 * (count * np.dtype(dtype).itemsize)).from_address(address), dtype)


def _put(address, value, kind=c_size_t):
    kind.from_address(address).value = value


class Driver:
    """Each cu... method takes the C function's arguments, and returns a status or None for success."""

    def __init__(self):
        self.name, self.integrated, self.version = b"Double", False, 99_000
        self.calls = Counter()
        self.failures = {}  # the status that a function gives in place of working
        self.live = {}  # handle or address: what it stands for
        self.on_device = {}  # an address that a kernel may use: its size
        self.clock_ms = 0.0
        self.capturing = None
        self._queue = []
        self._handles = itertools.count(1000)
        self._thread = threading.local()

    def dispatch(self, name, arguments):
        self.calls[name] += 1
        if name in self.failures:
            return self.failures[name]
        if not name.startswith(_NEED_NO_CONTEXT) and not self.has_context():
            return INVALID_CONTEXT
        return getattr(self, name)(*arguments) or 0

    def has_context(self):
        return getattr(self._thread, "context", None) == _CONTEXT

    def enqueue(self, stream, work, takes_ms=0.0):
        assert self.live[stream] == "stream"
        (self._queue if self.capturing is None else self.capturing).append((work, takes_ms))

    def _step(self):
        work, takes_ms = self._queue.pop(0)
        work()
        self.clock_ms += takes_ms

    def _create(self, out, thing):
        self.live[handle := next(self._handles)] = thing
        _put(out, handle)

    def _destroy(self, handle):
        assert not self._queue, "freed while work is queued"
        self.on_device.pop(handle, None)
        del self.live[handle]

    cuMemFree = cuMemFreeHost = cuStreamDestroy = cuEventDestroy = _destroy
    cuGraphDestroy = cuGraphExecDestroy = cuModuleUnload = _destroy

    def cuInit(self, flags):
        pass

    def cuDriverGetVersion(self, out):
        _put(out, self.version, c_int)

    def cuDeviceGet(self, out, ordinal):
        _put(out, 0, c_int)

    def cuDeviceGetName(self, out, length, device):
        ctypes.memmove(out, self.name + b"\0junk", len(self.name) + 5)

    def cuDeviceGetAttribute(self, out, attribute, device):
        _put(out, {16: 4, 18: self.integrated, 75: 8, 76: 7}[attribute & _WORD], c_int)

    def cuDevicePrimaryCtxRetain(self, out, device):
        _put(out, _CONTEXT)

    def cuCtxSetCurrent(self, context):
        self._thread.context = context

    def _allocate(self, out, size, on_device):
        memory = np.full(size, 0xAB, np.uint8)
        self.live[memory.ctypes.data] = memory
        if on_device:
            self.on_device[memory.ctypes.data] = size
        _put(out, memory.ctypes.data)

    def cuMemAlloc(self, out, size):
        self._allocate(out, size, on_device=True)

    def cuMemHostAlloc(self, out, size, flags):
        self._allocate(out, size, on_device=flags & 2)

    def cuMemHostGetDevicePointer(self, out, address, flags):
        _put(out, address)
        return 0 if address in self.on_device else INVALID_VALUE

    def cuMemcpyHtoDAsync(self, device, host, size, stream):
        assert size <= self.on_device[device]
        self.enqueue(stream, lambda: ctypes.memmove(device, host, size), COPY_MS)

    def cuMemcpyDtoHAsync(self, host, device, size, stream):
        assert size <= self.on_device[device]
        self.enqueue(stream, lambda: ctypes.memmove(host, device, size), COPY_MS)

    def cuStreamCreate(self, out, flags):
        self._create(out, "stream")

    def cuStreamSynchronize(self, stream):
        if self.capturing is not None:
            return CAPTURE_UNSUPPORTED
        while self._queue:
            self._step()

    def cuEventCreate(self, out, flags):
        self._create(out, {"at_ms": None, "recorded": False})

    def cuEventRecord(self, event, stream):
        return self.cuEventRecordWithFlags(event, stream, 0)

    def cuEventRecordWithFlags(self, event, stream, flags):
        state, external, capturing = self.live[event], bool(flags & 1), self.capturing is not None
        if external and not capturing:
            return INVALID_VALUE
        state.update(at_ms=None, recorded=external == capturing)  # an ordinary event in a graph cannot be timed
        self.enqueue(stream, lambda: state.update(at_ms=self.clock_ms))

    def cuEventSynchronize(self, event):
        """Only as far as the event, and no further."""
        while self._queue and self.live[event]["at_ms"] is None:
            self._step()

    def cuEventElapsedTime(self, out, start, end):
        events = self.live[start], self.live[end]
        if not all(event["recorded"] for event in events):
            return INVALID_HANDLE
        if any(event["at_ms"] is None for event in events):
            return NOT_READY
        _put(out, events[1]["at_ms"] - events[0]["at_ms"], c_float)

    def cuStreamBeginCapture(self, stream, mode):
        self.capturing = []

    def cuStreamEndCapture(self, stream, out):
        self._create(out, self.capturing)
        self.capturing = None

    def cuGraphInstantiateWithFlags(self, out, graph, flags):
        self._create(out, list(self.live[graph]))

    def cuGraphLaunch(self, graph, stream):
        for step in self.live[graph]:
            self.enqueue(stream, *step)

    def cuModuleLoadData(self, out, image):
        self._create(out, ctypes.string_at(image))

    def cuModuleGetFunction(self, out, module, name):
        _put(out, 1)
        return 0 if b".entry " + ctypes.string_at(name) in self.live[module] else INVALID_VALUE

    def cuLaunchKernel(self, function, blocks, gy, gz, threads, by, bz, shared, stream, parameters, extra):
        """The one kernel of edgeweed/rigs/gpu_check.py, which inverts a byte in each thread."""
        count = (blocks & _WORD) * (threads & _WORD)
        source, target = (c_size_t.from_address(int(at)).value for at in view(parameters, 2, np.uint64))
        assert count <= min(self.on_device[source], self.on_device[target])
        self.enqueue(stream, lambda: np.invert(view(source, count), out=view(target, count)), KERNEL_MS)


class Library:
    """Points the C library's functions at whichever `driver` is current."""

    def __init__(self):
        self.driver = Driver()
        self.errors = []  # ctypes would only print them
        self._library = ctypes.CDLL("libcuda.so.1")
        self._callbacks = {}
        self._look_up = ctypes.CFUNCTYPE(c_size_t, ctypes.c_char_p)(self._address_of)
        for name, function in (
            ("look_up", self._look_up),
            ("holds_gil", ctypes.pythonapi.PyGILState_Check),
            ("wait_in_python", self._callback("cuEventSynchronize")),
        ):
            c_size_t.in_dll(self._library, name).value = _address(function)

    @property
    def waits_with_gil(self):
        return c_int.in_dll(self._library, "waits_with_gil").value

    def _address_of(self, symbol):
        name = symbol.decode()
        if name == "cuEventSynchronize":  # in C, since a callback always holds the GIL
            return _address(self._library.wait_for_event)
        return _address(self._callback(name)) if hasattr(Driver, name) else 0

    def _callback(self, name):
        def call(*arguments):
            try:
                return self.driver.dispatch(name, arguments)
            except Exception:
                self.errors.append((name, sys.exc_info()[1]))
                return INVALID_VALUE

        arguments = [c_size_t] * (getattr(Driver, name).__code__.co_argcount - 1)
        return self._callbacks.setdefault(name, ctypes.CFUNCTYPE(c_int, *arguments)(call))


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p).value
