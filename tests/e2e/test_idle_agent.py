"""An agent whose targets do not run sleeps for longer, and misses nothing when they begin."""

import re
import time
import urllib.request
from pathlib import Path

import pytest

from support import Process, Profiler, build
from support.backends import NO_PROXIES, Intake
from support.expect import assert_called_by
from support.processes import TIMEOUT
from support.runtimes import contained, only_child

# Longer than a busy agent's tick, and shorter than an idle one's.
LONG_SLEEP = 1.6
# After so long without progress, /healthz fails.
HEALTH_TIMEOUT = 120


@pytest.fixture
def intake(monkeypatch):
    for name in NO_PROXIES:
        monkeypatch.delenv(name, raising=False)
    return Intake()


@pytest.fixture
def upload(intake, tmp_path):
    return f"--upload=pyroscope={intake.url}", "--spool-dir", tmp_path


def wake_ups(task):
    status = (task / "status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])


def sleeps(pid):
    """Yields for how long its main thread has now been asleep."""
    deadline = time.monotonic() + TIMEOUT
    last, since = None, 0
    while (now := time.monotonic()) < deadline:
        if (switches := wake_ups(Path(f"/proc/{pid}/task/{pid}"))) != last:
            last, since = switches, now
        yield now - since
        time.sleep(0.02)


def health(agent):
    port = re.search(r"/healthz on port (\d+)", agent.stderr)[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/healthz", timeout=TIMEOUT) as reply:
        return reply.read()


@pytest.mark.sanitized
def test_an_idle_agent_sleeps_and_then_has_all_of_a_burst(intake, upload):
    target = Process(build("hard/chain.c"), "ready").wait_for("ready")
    options = "--interval=4s", "--metrics-listen=127.0.0.1:0"
    agent = Profiler(*upload, *options, "-F", 999, "-p", target.pid)
    assert any(seconds > LONG_SLEEP for seconds in sleeps(agent.pid))
    assert health(agent) == b"ok\n"
    agent.wait_for("interval:")
    target.send()
    run = agent.finish()
    assert_called_by(run.stacks, "main", "outer", "middle", "burn")
    assert run.stats["lost"] == 0
    intake.settle()
    assert intake.totals("pyroscope").total() == run.stats["samples"]


def test_an_idle_agent_goes_on_looking_at_a_perf_map(upload):
    """Its lines are dated by these looks, and with them the names of a reused address."""
    generate = build("jit/generate.c")
    container = Process(*contained("/tmp", "./generate", copy=[generate])).wait_for("ready")
    agent = Profiler(*upload, "--interval=60s", "-F", 199, "-p", only_child(container))
    tasks = Path(f"/proc/{agent.pid}/task").iterdir()
    (discover,) = (task for task in tasks if "discover" in (task / "comm").read_text())
    container.send("stay\n")
    container.wait_for("done")
    for seconds in sleeps(agent.pid):
        if not seconds:
            before = wake_ups(discover)
        elif seconds > LONG_SLEEP and wake_ups(discover) - before >= 5:
            break
    else:
        pytest.fail("discovery slept while the main thread did")
    assert_called_by(agent.stop().stacks, "main", "first_[j]", "in_first")


@pytest.mark.slow
def test_an_agent_is_healthy_however_long_it_has_had_no_sample(upload):
    target = Process(build("hard/chain.c"), "ready").wait_for("ready")
    agent = Profiler(*upload, "--metrics-listen=127.0.0.1:0", "-p", target.pid)
    for _ in range(HEALTH_TIMEOUT // 5 + 2):
        time.sleep(5)
        assert health(agent) == b"ok\n"
    agent.stop()
