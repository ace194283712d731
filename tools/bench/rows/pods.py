"""What one interval costs the agent's main thread on a node of 500 pods."""

import contextlib
import itertools
import os
import secrets
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from ..figures import Figure, Row
from ..processes import Process, next_line, running
from ..samplers import live, stop_profiler
from ..setting import EBPFPROF, PROGRAMS, BenchError, Setting
from ..uploading import backend

PODS = 500
IMAGES = 25
# As many samples as 32 busy CPUs give in an interval at the defaults: 32 * 19 Hz * 15 s.
SAMPLES = 9120
INTERVAL = 4
FREQUENCY = 4999
BURST_MICROSECONDS = 1_000_000 * SAMPLES // PODS // FREQUENCY
WARM_INTERVALS = 4
# Readings fall between the ends of two intervals.
PHASE = INTERVAL / 2
CGROUPS = Path("/sys/fs/cgroup")


def _make_pod(top: Path, logs: Path, number: int) -> Path:
    """The cgroup of its container, and the file from which an agent learns its names."""
    service, container_id = f"service-{number % IMAGES}", secrets.token_hex(32)
    pod = f"kubepods-burstable-pod{str(uuid.uuid4()).replace('-', '_')}.slice"
    cgroup = top / "kubepods.slice" / pod / f"cri-containerd-{container_id}.scope"
    cgroup.mkdir(parents=True)
    (logs / f"{service}-7d4b9c6f58-{number:05}_shop_{service}-{container_id}.log").touch()
    return cgroup


def _make_image(setting: Setting, number: int) -> Path:
    """A file of its own, whose symbols the agent reads anew."""
    program = setting.scratch / f"service-{number}"
    program.write_bytes((PROGRAMS / "service").read_bytes() + bytes(number))
    program.chmod(0o755)
    return program


def _put_first(pid: int) -> None:
    """Then a busy machine gives as many samples as an idle one. All pods take half a CPU."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(pid, os.SCHED_RR, os.sched_param(1))


def _remove_cgroups(top: Path) -> None:
    """Their processes have been killed, and may not have ended yet."""
    deadline = time.monotonic() + 10
    for cgroup in sorted(top.glob("**/"), reverse=True):
        while (cgroup / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        cgroup.rmdir()


@contextlib.contextmanager
def _node(setting: Setting) -> Iterator[Path]:
    """Yields the cgroup that holds the pods, once they all run."""
    hierarchy = CGROUPS if (CGROUPS / "cgroup.controllers").exists() else CGROUPS / "pids"
    top, logs = hierarchy / f"ebpfprof-bench-{os.getpid()}", setting.scratch / "log/containers"
    images = [_make_image(setting, number) for number in range(IMAGES)]
    start = f'echo 0 >"$1/cgroup.procs" && exec "$2" {BURST_MICROSECONDS} {1000 * INTERVAL}'
    script = f'while [ "$1" ]; do ({start}) & shift 2; done; wait'
    logs.mkdir(parents=True)
    top.mkdir()
    try:
        pods = [(_make_pod(top, logs, n), images[n % IMAGES]) for n in range(PODS)]
        with running("sh", "-c", script, "sh", *itertools.chain(*pods)) as services:
            for _ in pods:
                next_line(services)
            for cgroup, _ in pods:
                _put_first(int((cgroup / "cgroup.procs").read_text()))
            yield top
    finally:
        _remove_cgroups(top)


def _read_each_interval(agent: Process, count: int) -> Iterator[float]:
    """The main thread's CPU time, in milliseconds."""
    start = time.monotonic()
    for number in range(WARM_INTERVALS, WARM_INTERVALS + count + 1):
        time.sleep(max(start + number * INTERVAL + PHASE - time.monotonic(), 0))
        yield int(Path(f"/proc/{agent.pid}/schedstat").read_text().split()[0]) / 1e6


def _agent(setting: Setting, node: Path, target: str) -> AbstractContextManager[Process]:
    """It finds the node's logs in /var/log, and sends faster since its intervals are short."""
    with_logs = f'mount --bind {setting.scratch}/log /var/log && exec "$@"'
    return live(
        *("unshare", "--mount", "sh", "-c", with_logs, "sh"),
        *(EBPFPROF, "-q", "--stats", setting.scratch / "stats.json", "--cgroup", node),
        *("-F", FREQUENCY, "--interval", INTERVAL, "--spool-dir", setting.scratch / "spool"),
        *("--upload", target, "--upload-option", "pyroscope.rate=64M"),
    )


def measure(setting: Setting) -> Iterator[Row]:
    with backend() as target, _node(setting) as node, _agent(setting, node, target) as agent:
        readings = list(_read_each_interval(agent, setting.repeats))
        stats = stop_profiler(setting, agent)
    intervals = WARM_INTERVALS + setting.repeats
    if stats["uploads"]["pyroscope"] < PODS * intervals or stats["early_uploads"]:
        raise BenchError(f"the agent did not upload each pod once an interval: {stats}")
    if stats["samples"] < 0.9 * SAMPLES * intervals:
        raise BenchError(f"the pods did too little work: {stats['samples']} samples")
    costs = Figure((late - early for early, late in itertools.pairwise(readings)), "ms")
    yield Row(f"an interval of {PODS} pods: naming and encoding", costs, limit=40)
