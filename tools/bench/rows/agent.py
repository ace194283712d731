"""The agent with its defaults, while every CPU builds this project again and again."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager

from ..figures import Figure, Row, Section
from ..memory import MIB
from ..processes import Process, running
from ..setting import CHECKOUT, BenchError, Setting
from ..uploading import CPUS, FREQUENCY, Reading, run_agent

LARGE_HOST_CPUS = 256


def builds(setting: Setting) -> AbstractContextManager[Process]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    script = f'while make -Bs -j{CPUS + 1} -C "$0" BUILD="$1" >/dev/null; do :; done'
    env |= {"TMPDIR": str(setting.scratch), "CCACHE_DISABLE": "1"}
    return running("sh", "-c", script, CHECKOUT, setting.scratch / "build", env=env)


def _estimate(first: Reading, last: Reading, sample_bytes: float) -> Iterator[Row]:
    """As if every cost grew with the CPUs, although some of the threads' are fixed."""
    scale = LARGE_HOST_CPUS / CPUS / (last.time - first.time)
    for what, value, unit in [
        ("time in BPF programs", (last.bpf_seconds - first.bpf_seconds) * scale, "CPUs"),
        (
            "time in its threads, at most",
            (last.thread_seconds - first.thread_seconds) * scale,
            "CPUs",
        ),
        (
            "samples that leave the kernel",
            LARGE_HOST_CPUS * FREQUENCY * sample_bytes / MIB,
            "MiB/s",
        ),
    ]:
        yield Row(what, Figure([value], unit), section=Section.ESTIMATE)


def measure(setting: Setting) -> Iterator[Row]:
    with builds(setting) as building:
        try:
            agent = run_agent(setting)
        finally:
            if building.poll() is not None:
                raise BenchError(f"the build failed:\n{building.communicate()[1]}")
    what = f"the agent at {FREQUENCY} Hz during builds: share of the machine's CPU"
    yield Row(what, agent.shares, limit=0.05)
    yield Row("its memory at the peak, with BPF maps", agent.memory, limit=32)
    first = Figure([1000 * agent.readings[0].cpu_seconds], "ms")
    yield Row("CPU time of the agent's start and first interval", first, section=Section.OTHER)
    what = "its share of the machine's CPU in the rest of its first minute"
    yield Row(what, agent.early_shares, section=Section.OTHER)
    sample_bytes = agent.stats["sample_bytes"] / agent.stats["samples"]
    yield from _estimate(agent.later[0], agent.later[-1], sample_bytes)
