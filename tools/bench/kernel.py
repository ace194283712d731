"""The kernel's own account of BPF programs, and its limit on frame-pointer walks."""

import contextlib
import ctypes
import errno
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .processes import Process, fields
from .setting import BenchError

MAX_STACK = Path("/proc/sys/kernel/perf_event_max_stack")
BUSY_SECONDS = 30
BPF_STATS_RUN_TIME = 0


@dataclass(frozen=True)
class Runs:
    count: int
    nanoseconds: int

    def __add__(self, more: "Runs") -> "Runs":
        return Runs(self.count + more.count, self.nanoseconds + more.nanoseconds)

    def __sub__(self, earlier: "Runs") -> "Runs":
        return Runs(self.count - earlier.count, self.nanoseconds - earlier.nanoseconds)


def descriptors(process: Process) -> Iterator[dict[str, str]]:
    for path in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield fields(path)


class Programs:
    """A process's BPF programs, with statistics on. They can be read after it has ended."""

    def __init__(self, process: Process) -> None:
        libbpf = ctypes.CDLL("libbpf.so.1")
        ids = {int(info["prog_id"]) for info in descriptors(process) if "run_time_ns" in info}
        self._statistics: int = libbpf.bpf_enable_stats(BPF_STATS_RUN_TIME)
        self._fds: list[int] = [libbpf.bpf_prog_get_fd_by_id(id_) for id_ in ids]
        if not ids or min(self._statistics, *self._fds) < 0:
            raise BenchError("cannot read BPF's statistics: that needs CAP_SYS_ADMIN")

    def close(self) -> None:
        for fd in (self._statistics, *self._fds):
            os.close(fd)

    def runs(self, only_samplers: bool = True) -> Runs:
        infos = [fields(Path(f"/proc/self/fdinfo/{fd}")) for fd in self._fds]
        # 7 is BPF_PROG_TYPE_PERF_EVENT.
        infos = [info for info in infos if info["prog_type"] == "7" or not only_samplers]
        return Runs(*(sum(int(info[key]) for info in infos) for key in ("run_cnt", "run_time_ns")))


def _set_max_stack(frames: int) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            MAX_STACK.write_text(str(frames))
            return
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise BenchError(
                    f"cannot set kernel.perf_event_max_stack to {frames}: {error.strerror}.\n"
                    "The kernel allows that only while no other profiler is running."
                ) from None
        time.sleep(0.1)


@contextlib.contextmanager
def max_stack_of_at_least(frames: int) -> Iterator[None]:
    before = int(MAX_STACK.read_text())
    if before >= frames:
        yield
        return
    _set_max_stack(frames)
    try:
        yield
    finally:
        _set_max_stack(before)
