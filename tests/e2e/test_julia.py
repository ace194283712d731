"""Julia: tasks, deep recursion, the collector, precompiled code and the interpreter."""

import os
import re
import shutil
import signal
from collections import Counter

import pytest

from support import EBPFPROF, Process, Profiler, Stack, Stacks
from support.backends import CPU_SAMPLES, NO_PROXIES, Intake
from support.expect import assert_complete, assert_nearly_all, has_run, passes_through
from support.pprof import pprof
from support.profiler import LIVE
from support.runtimes import (
    JULIAS,
    PROGRAMS,
    contained,
    cpu_seconds,
    is_whole_and_named,
    julia,
    only_child,
    sample_for,
)

HZ = 499
PROCESS_LABELS = ("process_name", "process.executable.name")
CAPABILITIES = "-all,+bpf,+perfmon,+sys_ptrace,+dac_read_search"


class Service:
    """service.jl, as pid 1 of its own namespaces, with its jitdump where only it can see it."""

    def __init__(self, version, private):
        command = contained(private, *julia(version, program="service.jl", threads=3))
        # On a busy machine, parallel collectors spin away most of the time.
        environment = {"ENABLE_JITPROFILING": 1, "JITDUMPDIR": private, "JULIA_NUM_GC_THREADS": 1}
        self.process = Process(*command, env=environment)
        self.pid = only_child(self.process.wait_for("ready"))

    def ask(self, command, seconds):
        """Returns the CPU time that it took."""
        start, done = cpu_seconds(self.pid), self.process.stdout.count("finished")
        self.process.send(f"{command} {seconds}\n")
        self.process.wait_for("finished", done + 1)
        return cpu_seconds(self.pid) - start

    def own_profile(self):
        """As hot_pairs() counts ours."""
        while self.process.stdout.count("in ") < 150:
            self.ask("profile", 3)
        output = self.process.stdout
        return set(re.findall(r"\w+;\w+", output)), Counter(re.findall(r"in (\S+)", output))


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return {version: Service(version, tmp_path_factory.mktemp("private")) for version in JULIAS}


def hot_pairs(stacks):
    """Each "caller;function" that was seen, and the samples in the function's own code."""
    seen, own = set(), Counter()
    for stack in stacks:
        for hot in {"integrate", "churn"}.intersection(stack.fields):
            pair = f"{stack.fields[stack.fields.index(hot) - 1]};{hot}"
            seen.add(pair)
            own[pair] += stack.value * (stack.fields[-1] == hot)
    return seen, own


def is_under_all_its_callers(stack):
    names = [frame.removesuffix("_[j]") for frame in stack.frames]
    return names.count("descend") == 1001 and "serve" in names and names[0] == "start_task"


def sidecar_of(pid):
    """In the process's PID namespace and its own mounts, as nobody with a few capabilities."""
    capabilities = [
        f"--{kind}={CAPABILITIES}" for kind in ("inh-caps", "ambient-caps", "bounding-set")
    ]
    user = ["--reuid=65534", "--regid=65534", "--clear-groups"]
    return [
        "nsenter",
        "-t",
        pid,
        "--pid",
        "unshare",
        "--mount-proc",
        "setpriv",
        *user,
        *capabilities,
    ]


@pytest.mark.parametrize(
    ("version", "place", "kind"),
    [
        ("julia-1.12", "sidecar", "datadog"),
        ("julia-1.12", "host", "otlp"),
        ("julia-1.10", "sidecar", "otlp"),
    ],
)
def test_a_contained_services_uploads_are_whole_add_up_and_agree_with_its_own_profile(
    services, version, place, kind, public_path
):
    service, intake = services[version], Intake()
    program = shutil.copy(EBPFPROF, public_path)
    where = (
        [*sidecar_of(service.pid), program] if place == "sidecar" else [program, "-p", service.pid]
    )
    options = ["-F", HZ, "--interval", "2s", "--upload", f"{kind}={intake.url}"]
    agent = Process(*where, *options, env=NO_PROXIES, cwd="/").wait_for(LIVE)
    seconds = service.ask("run", 3)
    os.kill(only_child(agent) if place == "sidecar" else agent.pid, signal.SIGTERM)
    assert agent.wait() == 0, agent.stderr

    stacks = Stacks(
        Stack(("julia", *reversed(sample["stack"])), sample["values"][CPU_SAMPLES[kind]])
        for sample in intake.settle().samples(kind)
        if "ebpfprof" not in (sample["labels"].get(name) for name in PROCESS_LABELS)
    )
    assert_nearly_all(
        stacks, lambda stack: not stack.truncated and "[jit]" not in stack.fields, 0.99
    )
    assert_nearly_all(stacks.containing("integrate"), is_under_all_its_callers, 0.99)
    assert stacks.total / HZ == pytest.approx(seconds, rel=0.05)
    (our_pairs, ours), (their_pairs, theirs) = hot_pairs(stacks), service.own_profile()
    assert our_pairs == their_pairs == {"price;integrate", "audit;integrate", "audit;churn"}
    # Julia's profiler also counts the time that a thread waits in the runtime, so compare without.
    # It samples by the wall clock, and only some 150 times, so its shares are rough.
    assert ours.most_common(1)[0][0] == theirs.most_common(1)[0][0]
    for pair in our_pairs:
        assert ours[pair] / ours.total() == pytest.approx(theirs[pair] / theirs.total(), abs=0.25)


@pytest.mark.parametrize("version", JULIAS)
def test_stacks_hold_through_collections_and_the_safepoint_handler(services, version):
    service = services[version]
    # A thread sleeps in the handler, so it is the time off the CPU that shows it.
    profiler = Profiler("-e", "cpu", "-e", "offcpu", "-F", HZ, "-p", service.pid)
    service.ask("collect", 0.6)
    events = profiler.stop().events
    for event, inside in (("cpu", "gc_collect"), ("offcpu", "segv_handler")):
        stacks = events[event].where(lambda stack, inside=inside: inside in "".join(stack.user))
        # Threads that wake each other flat out, this deep, can use up the time for unwinding.
        stacks = stacks.where(lambda stack: stack.truncated != "time-budget")
        assert_nearly_all(stacks, is_whole_and_named, 0.99)
        assert_nearly_all(stacks.containing("descend_[j]"), is_under_all_its_callers, 0.99)


@pytest.mark.parametrize("version", JULIAS)
def test_precompiled_and_generated_code_have_their_names_and_lines(version, tmp_path):
    environment = {"ENABLE_JITPROFILING": 1, "JITDUMPDIR": tmp_path}
    process = Process(*julia(version, 300, "library"), env=environment).wait_for("ready")
    stacks = sample_for(process.pid, 0.5, "-o", tmp_path / "cpu.pb.gz").stacks
    assert_nearly_all(stacks, is_whole_and_named, 0.99)
    assert_nearly_all(stacks, lambda stack: has_run(stack, "outer_[j]", "middle_[j]"), 0.9)
    assert not [
        name
        for stack in stacks
        for name in stack.user
        if re.match(r"(julia|jfptr|japi1)_.*_\d", name)
    ]
    lines = pprof("-top", "-lines", "-nodefraction=0", tmp_path / "cpu.pb.gz")
    source = (PROGRAMS / "calls.jl").read_text().splitlines()
    call = next(number for number, line in enumerate(source, 1) if "+= middle()" in line)
    assert re.search(rf" outer \S*calls\.jl:{call}\n", lines)
    # From the system image, and from what is a package image in 1.12.
    assert re.search(r" show_delim_array \S*show\.jl:[1-9]", lines)
    assert re.search(r" parseinline \S*parse\.jl:[1-9]", lines)


def test_interpreted_code_is_recognisable(tmp_path):
    environment = {"ENABLE_JITPROFILING": 1, "JITDUMPDIR": tmp_path}
    process = Process(*julia("julia-1.12", 300, "interpreted"), env=environment).wait_for("ready")
    stacks = sample_for(process.pid, 0.3).stacks.containing("fib_[j]")
    chain = ("middle_[j]", "jl_interpret_toplevel_thunk", "fib_[j]")
    assert_nearly_all(stacks, lambda stack: not stack.truncated and passes_through(stack, *chain))


def test_stacks_hold_through_a_compiled_regular_expression():
    process = Process(*julia("julia-1.12", 300, "regex")).wait_for("ready")
    stacks = sample_for(process.pid, 2).stacks
    assert_complete(stacks, 0.98)
    assert_nearly_all(stacks, lambda stack: "[jit]_[j]" in stack.below("pcre2_match_8"), 0.5)
