"""Julia: tasks, deep recursion, the collector, precompiled code and the interpreter."""

import re
from collections import Counter

import pytest
from support import Process, Profiler
from support.expect import assert_nearly_all, has_run, passes_through
from support.runtimes import (
    JULIAS,
    contained,
    cpu_seconds,
    generated,
    is_whole_and_named,
    julia,
    only_child,
    sample_for,
)

HZ = 499
COLLECTOR = re.compile("gc_collect|safepoint|gc_and_wait")
SIDECAR_CAPABILITIES = "-all,+bpf,+perfmon,+sys_ptrace,+dac_read_search"


class Service:
    """service.jl, as pid 1 of its own namespaces, with its jitdump where only it can see it."""

    def __init__(self, version, private):
        command = contained(private, *julia(version, program="service.jl", threads=3))
        self.process = Process(*command, env={"ENABLE_JITPROFILING": 1, "JITDUMPDIR": private})
        self.pid = only_child(self.process.wait_for("ready"))

    def ask(self, command, seconds):
        """Returns the CPU time that it took."""
        start, done = cpu_seconds(self.pid), self.process.stdout.count("finished")
        self.process.send(f"{command} {seconds}\n")
        self.process.wait_for("finished", done + 1)
        return cpu_seconds(self.pid) - start

    def own_profile(self):
        if "pair" not in self.process.stdout:
            self.ask("profile", 3)
        pairs = re.findall(r"pair (\S+) (\d+)", self.process.stdout)
        return Counter({pair: int(count) for pair, count in pairs})


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return {version: Service(version, tmp_path_factory.mktemp("private")) for version in JULIAS}


def hot_pairs(stacks):
    pairs = Counter()
    for stack in stacks.where(lambda stack: not any(map(COLLECTOR.search, stack.user))):
        names = generated(stack)
        for hot in {"integrate", "churn"}.intersection(names):
            pairs[f"{names[names.index(hot) - 1]};{hot}"] += stack.value
    return pairs


def is_under_all_its_callers(stack):
    names = generated(stack)
    return names.count("descend") == 1001 and "serve" in names and "start_task" in stack.user[0]


def test_stacks_hold_through_collections_and_the_safepoint_handler(services):
    for service in services.values():
        profiler = Profiler("-F", 1999, "-p", service.pid)
        service.ask("run", 1.5)
        stacks = profiler.stop().stacks
        assert_nearly_all(stacks, is_whole_and_named, 0.99)
        for pattern in ("gc_collect", "segv_handler"):
            inside = stacks.containing("churn_[j]").where(lambda s, p=pattern: p in "".join(s.user))
            assert_nearly_all(inside, is_under_all_its_callers, 0.99, at_least=1)


@pytest.mark.parametrize("version", JULIAS)
def test_precompiled_code_has_its_names(version, tmp_path):
    environment = {"ENABLE_JITPROFILING": 1, "JITDUMPDIR": tmp_path}
    process = Process(*julia(version, 300, "library"), env=environment).wait_for("ready")
    stacks = sample_for(process.pid, 0.5).stacks
    assert_nearly_all(stacks, is_whole_and_named, 0.99)
    assert_nearly_all(stacks, lambda stack: has_run(stack, "outer_[j]", "middle_[j]"), 0.9)
    assert not [name for stack in stacks for name in stack.user if re.match(r"(julia|jfptr|japi1)_.*_\d", name)]


def test_interpreted_code_is_recognisable(tmp_path):
    environment = {"ENABLE_JITPROFILING": 1, "JITDUMPDIR": tmp_path}
    process = Process(*julia("julia-1.12", 300, "interpreted"), env=environment).wait_for("ready")
    stacks = sample_for(process.pid, 0.3).stacks.containing("fib_[j]")
    chain = ("middle_[j]", "jl_interpret_toplevel_thunk", "fib_[j]")
    assert_nearly_all(stacks, lambda stack: not stack.truncated and passes_through(stack, *chain))
