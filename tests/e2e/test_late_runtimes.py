"""A runtime's step is verified at the start if it is foreseen, and else when it is first met."""

import os
import re
import shutil

import pytest

from support import profile
from support.chance import statistical
from support.expect import assert_whole, once_loaded

# Each spins until it has had so much CPU time since its step was loaded, and prints its total.
PYTHON = """
import os, time
def spin():
    for _ in range(100000): pass
def spin_for(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: spin()
while "runtimes: python" not in open(os.environ["LOG"]).read(): spin()
spin_for(0.3)
print(time.process_time())
"""
NODE = """
const seconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
function spin() { for (let i = 0; i < 1e6; i++); }
while (!require("fs").readFileSync(process.env.LOG).includes("runtimes: v8")) spin();
for (const end = seconds() + 0.3; seconds() < end; ) spin();
console.log(seconds());
"""
RUNTIMES = {
    "python": ("/usr/bin/python3 -S -c", PYTHON, "_PyEval_EvalFrameDefault"),
    "v8": (f"{shutil.which('node')} -e", NODE, "node::Start"),
}


def run_script(name, command, folder):
    """Returns the run, and the runtimes of each program that was verified for it."""
    log = folder / "log"
    variables = {"RUN": RUNTIMES[name][0], "SCRIPT": RUNTIMES[name][1], "LOG": str(log)}
    prefix = ["bash", "-c", 'exec "$@" 2> >(tee "$LOG" >&2)', "bash"]
    options = ["--log-level", "debug", "-F", 997, "--", "sh", "-c", command]
    run = profile(*options, prefix=prefix, env=os.environ | variables)
    return run, re.findall(r"with the runtimes:(.*)", log.read_text())


def is_in_script(stack):
    return any(frame.endswith("_[j]") for frame in stack.user)


def test_a_native_program_has_no_runtimes_step():
    run = profile("--log-level", "debug", "--", "true")
    assert re.findall(r"with the runtimes:(.*)", run.stderr) == [""]


@pytest.mark.sanitized
@pytest.mark.parametrize("name", RUNTIMES)
def test_an_unforeseen_runtime_is_marked_until_it_is_read_and_no_tick_is_lost(name, tmp_path):
    run, loads = run_script(name, 'exec $RUN "$SCRIPT"', tmp_path)
    assert loads == ["", f" {name}"]
    loop = RUNTIMES[name][2]
    spinning = run.stacks.where(lambda stack: any("spin" in frame for frame in stack.user))
    assert_whole(once_loaded(spinning), is_in_script, share=0.9, at_least=100)
    if name == "python":
        assert all(is_in_script(stack) or stack.truncated for stack in run.stacks.containing(loop))
    assert not run.stacks.where(lambda stack: not stack.truncated and "[jit]" in stack.user)
    with statistical():
        assert run.stacks.total / 997 == pytest.approx(float(run.stdout), rel=0.15)


def test_a_runtime_that_the_command_line_names_is_there_from_the_start(tmp_path):
    run, loads = run_script("python", 'timeout 600 /usr/bin/python3 -c "$SCRIPT"', tmp_path)
    assert loads == [" python"]
    assert_whole(once_loaded(run.stacks.containing("spin_[j]")), at_least=100)
