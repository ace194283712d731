"""An agent whose targets do not run sleeps for longer, and misses nothing when they begin."""

import re
import time
from pathlib import Path

import pytest

from support import Process, Profiler, build
from support.backends import NO_PROXIES, Intake
from support.expect import assert_called_by
from support.processes import TIMEOUT

# Longer than a busy agent's tick, and shorter than an idle one's.
LONG_SLEEP = 1.6


def sleeps(pid):
    """Yields for how long its main thread has now been asleep."""
    deadline = time.monotonic() + TIMEOUT
    last, since = None, 0
    while (now := time.monotonic()) < deadline:
        status = Path(f"/proc/{pid}/task/{pid}/status").read_text()
        switches = re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1]
        if switches != last:
            last, since = switches, now
        yield now - since
        time.sleep(0.02)


@pytest.mark.sanitized
def test_an_idle_agent_sleeps_and_then_has_all_of_a_burst(tmp_path, monkeypatch):
    for name in NO_PROXIES:
        monkeypatch.delenv(name, raising=False)
    intake, target = Intake(), Process(build("hard/chain.c"), "ready").wait_for("ready")
    upload = f"--upload=pyroscope={intake.url}", "--interval=4s", "--spool-dir", tmp_path
    agent = Profiler(*upload, "-F", 999, "-p", target.pid)
    assert any(seconds > LONG_SLEEP for seconds in sleeps(agent.pid))
    agent.wait_for("interval:")
    target.send()
    run = agent.finish()
    assert_called_by(run.stacks, "main", "outer", "middle", "burn")
    assert run.stats["lost"] == 0
    intake.settle()
    assert intake.totals("pyroscope").total() == run.stats["samples"]
