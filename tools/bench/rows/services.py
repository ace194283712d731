"""The agent with its defaults, on a host whose CPUs are kept busy by Python, Java and Node."""

import contextlib
from collections.abc import Iterator

from ..figures import Row, Section
from ..processes import started
from ..setting import WORKLOADS, BenchError, Setting, Word
from ..uploading import CPUS, run_agent
from .interpreters import RUNTIMES

SERVICES: list[list[Word]] = [
    ["/usr/bin/python3", WORKLOADS / "service.py"],
    [RUNTIMES / "jdk-25/bin/java", "-Xmx256m", WORKLOADS / "service.java"],
    ["node", "--expose-internals", "--no-deprecation", WORKLOADS / "parse.js"],
]


def measure(setting: Setting) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        for command in SERVICES * -(-CPUS // len(SERVICES)):
            stack.enter_context(started(*command))
        agent = run_agent(setting)
    if not agent.stats["sites_read"] or not agent.stats["interpreted_bytes"]:
        raise BenchError(f"the agent did not read the runtimes: {agent.stats}")
    what = "the agent on Python, Java and Node services: share of the machine's CPU"
    yield Row(what, agent.shares, limit=0.08)
    yield Row("its memory at the peak, with BPF maps", agent.memory, limit=64)
    what = "the agent on those services: the share that is in BPF programs"
    yield Row(what, agent.shares_in_bpf, section=Section.OTHER)
    what = "its whole share in its first minute, but for the first interval"
    yield Row(what, agent.early_shares, section=Section.OTHER)
