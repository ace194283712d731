"""What the readers of Java and Node.js share: finding a runtime, and keeping its names."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import Process, Profiler, build, profile
from support.backends import NO_PROXIES, Intake
from support.containers import LEAST_CAPABILITIES, NOBODY
from support.expect import assert_enough, passes_through
from support.hotspot import SYSTEM, java
from support.interpreters import EVERY_VERSION, start
from support.processes import TIMEOUT
from support.runtimes import wait_for_cpu_time
from support.v8 import node, v8_file

KEPT_ITERATORS = 8
SLEEPER = """
function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }
function sleeper() { console.log("ready"); nap(); }
sleeper();
"""
# Each of its functions is new, and has a long name.
CHURNER = """
console.log("ready");
for (let n = 0, tail = "x".repeat(900); ; n++)
    new Function(`return function f${n}${tail}() { for (let i = 0; i < 1e5; i++); }`)()();
"""


def assert_naps(run):
    assert run.stacks.where(lambda stack: passes_through(stack, "sleeper_[j]", "nap_[j]"))


def test_an_idle_program_that_has_a_runtime_under_another_name_is_read(tmp_path):
    program = shutil.copy(node("system"), tmp_path / "service")
    process = start(program, "-e", SLEEPER, env={"LD_LIBRARY_PATH": v8_file("system").parent})
    assert_naps(profile("-e", "offcpu", "-d", "300ms", "-p", process.pid))


def open_iterators(pid):
    return sum("bpf_iter" in os.path.realpath(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())


@pytest.mark.sanitized
def test_more_processes_are_read_than_keep_an_iterator_open():
    names = [f"nap{number}" for number in range(KEPT_ITERATORS + 2)]
    processes = [start(node("system"), "-e", SLEEPER.replace("nap", name)) for name in names]
    targets = [word for process in processes for word in ("-p", process.pid)]
    profiler = Profiler("-e", "offcpu", *targets)
    time.sleep(0.3)
    assert open_iterators(profiler.pid) <= KEPT_ITERATORS
    stacks = profiler.stop().stacks
    for name in names:
        assert stacks.containing(f"{name}_[j]")


def test_an_addons_own_code_does_not_keep_the_name_of_what_it_replaced(tmp_path):
    addon = build("jit/generate.c", "-shared", "-fPIC", "-Wl,-init,main")
    script = tmp_path / "host.js"
    script.write_text(
        "console.log(process.pid);\n"
        "for (const end = Date.now() + 500; Date.now() < end; );\n"
        f"try {{ process.dlopen(module, '{addon}'); }} catch {{}}\n"
    )
    run = profile("--", node("system"), script, stdin=subprocess.DEVNULL)
    Path(f"/tmp/perf-{run.stdout.split()[0]}.map").unlink(missing_ok=True)
    assert_enough(run.stacks.containing("in_second"))
    assert not run.stacks.containing("in_second").containing("first_[j]")
    assert not run.stacks.containing("in_first").containing("second_[j]")


def test_a_sidecar_reads_its_users_process_with_the_least_capabilities():
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    capabilities = ",".join(f"+{name}" for name in LEAST_CAPABILITIES)
    sidecar = [*user, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    process = start(*user, node("system"), "-e", SLEEPER, cwd="/")
    assert_naps(profile("-e", "offcpu", "-d", "300ms", "-p", process.pid, prefix=sidecar))


# The tries that follow each other closely end after about ten seconds.
@pytest.mark.parametrize("pause", [0.2, *([12] if EVERY_VERSION else [])])
def test_a_jvm_that_is_slow_to_start_is_read_when_it_has(tmp_path, pause):
    hold = tmp_path / "hold"
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup", "-Xint", "-Dwarm=100"]
    process = Process(*java(SYSTEM, [*flags, f"-XX:PauseAtStartupFile={hold}"], "Work", "calls"))
    deadline = time.monotonic() + TIMEOUT
    while not hold.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    profiler = Profiler("-F", 499, "-p", process.pid)
    time.sleep(pause)
    hold.unlink()
    process.wait_for("ready")
    # A process is announced every four seconds.
    wait_for_cpu_time(process.pid, 5 if pause > 10 else 0.5)
    run = profiler.stop()
    assert_enough(run.stacks.containing("com.example.Work.main_[j]"), 50)
    assert "native stacks" not in run.stderr


@pytest.mark.sanitized
@pytest.mark.slow_with_tsan
def test_an_agent_keeps_the_names_of_an_open_wait_while_it_drops_others(tmp_path):
    sleeper, churner = (start(node("system"), "-e", script) for script in (SLEEPER, CHURNER))
    intake = Intake()
    options = ["-e", "cpu,offcpu", "-F", 1999, "--interval", "1s", "--memory-limit", "44M"]
    upload = ["--upload", f"otlp={intake.url}", "--spool-dir", tmp_path]
    profiler = Profiler(*options, *upload, "-p", sleeper.pid, "-p", churner.pid, env=NO_PROXIES)
    sizes = []
    while sizes == sorted(sizes):
        assert len(sizes) < 60, "no names were dropped"
        profiler.wait_for("site_bytes=", len(sizes) + 1)
        sizes = list(map(int, re.findall(r"site_bytes=(\d+) ", profiler.stderr)))
    profiler.stop()
    intake.settle()
    waits = [sample["stack"] for sample in intake.samples("otlp")]
    waits = [stack for stack in waits if any("AtomicsWait" in name for name in stack)]
    assert len(waits) > len(sizes)
    assert all({"sleeper", "nap"} <= set(stack) for stack in waits)
    assert any(
        profile["frames"].get("nap") == "[eval]:2 from 2 v8js"
        for profile in intake.profiles("otlp")
    )
