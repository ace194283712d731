"""A large host's load on the ring of samples and its reader, made by the CPUs that there are."""

import contextlib
import time
from collections.abc import Iterator

from ..figures import Figure, Row, Section
from ..kernel import Programs
from ..processes import next_line, running, started
from ..samplers import profiler, stop_profiler
from ..setting import PROGRAMS, Setting, Word
from ..uploading import CPUS, FREQUENCY, run_agent

HOST_CPUS = 256
# 30 frames deep, on 100 paths.
WORKLOAD: list[Word] = [PROGRAMS / "depth", 30, 100]
CROWDED_FREQUENCY = 9973
CROWDED_SECONDS = 0.5


@contextlib.contextmanager
def _busy_processes() -> Iterator[None]:
    """They give way to the profiler, which on a large host has a CPU whenever it wants one."""
    script = f'for _ in $(seq {HOST_CPUS}); do chrt --idle 0 "$@" & done; wait'
    with running("sh", "-c", script, "sh", *WORKLOAD) as processes:
        for _ in range(HOST_CPUS):
            next_line(processes)
        yield


def _microseconds_a_sample(setting: Setting, cpus: int) -> float:
    options: list[Word] = ["-F", CROWDED_FREQUENCY, "-o", setting.scratch / "stacks.folded"]
    with contextlib.ExitStack() as cleanup:
        for _ in range(cpus):
            options += ["-p", cleanup.enter_context(started(*WORKLOAD)).pid]
        process = cleanup.enter_context(profiler(setting, *options))
        bpf = cleanup.enter_context(contextlib.closing(Programs(process)))
        time.sleep(CROWDED_SECONDS)
        samples: int = stop_profiler(setting, process)["samples"]
        return bpf.runs().nanoseconds / 1000 / samples


def measure(setting: Setting) -> Iterator[Row]:
    crowded, alone = setting.alternate(
        lambda: _microseconds_a_sample(setting, CPUS), lambda: _microseconds_a_sample(setting, 1)
    )
    what = f"kernel time a sample, with {CPUS} CPUs on the ring at {CROWDED_FREQUENCY:,} Hz"
    yield Row(what, Figure(crowded, "µs"), Figure(alone, "µs"), "one CPU", section=Section.OTHER)

    with _busy_processes():
        agent = run_agent(setting, "-F", HOST_CPUS * FREQUENCY // CPUS, intervals=2)
    first, last = agent.readings
    share = 100 * (last.thread_seconds - first.thread_seconds) / (last.time - first.time)
    what = f"the agent at the rate of {HOST_CPUS} busy CPUs: its threads' share of one CPU"
    yield Row(what, Figure([share], "%"), section=Section.OTHER)
    yield Row("its memory at the peak, with BPF maps", agent.memory, section=Section.OTHER)
