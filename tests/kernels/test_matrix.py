"""What must hold on every kernel and architecture. The expected stacks are the same for all."""

import re

import pytest

from support import Stacks, true_calls
from support.chance import statistical
from support.expect import (
    assert_all,
    assert_enough,
    assert_true,
    assert_whole,
    once_loaded,
)
from support.runtimes import generated

# The first test of a kernel waits for its guest, and perhaps for the kernel to be compiled.
pytestmark = pytest.mark.timeout(3600)

OWN_FUNCTIONS = {
    *("_start", "main", "plain", "burn", "leaf", "signals", "outer_handler", "inner_handler"),
    *("worker", "clocks", "sleeper", "allocator"),
}
NAMES_OF_SHAPES = {"plain", "deep", "signals", "threads", "clocks", "events", "brief", "late"}
NAMES_OF_SHAPES |= {"contained", "early"}
PLAIN = ("_start", "main", "plain", "burn", "leaf")


def own_frames(stack):
    """Without libc's frames, which differ between architectures."""
    return tuple(frame for frame in stack.user if frame in OWN_FUNCTIONS)


def in_leaf(stacks, leaf="leaf"):
    return stacks.where(lambda stack: stack.user[-1:] == (leaf,))


def assert_all_are(stacks, frames, at_least=20):
    assert_whole(once_loaded(stacks), lambda stack: own_frames(stack) == frames, 1, at_least)


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(name, marks=pytest.mark.scenario(name))
        for name in ("shapes", "deep", "container", "unprivileged", "hotplug", "events", "mixed")
    ],
)
def test_every_stack_is_one_that_the_source_allows(guest, scenario):
    for stacks in guest.run(scenario).events.values():
        shapes = stacks.where(lambda stack: stack.process.split()[0] in NAMES_OF_SHAPES)
        assert_true(shapes, true_calls.NATIVE["matrix/shapes.c"])
        assert_true(stacks.of("gopher"), true_calls.GOPHER)


@pytest.mark.scenario("shapes")
def test_a_leaf_function_has_its_callers(guest):
    assert_all_are(in_leaf(guest.run("shapes").stacks.of("plain")), PLAIN)


def test_pythons_functions_are_named_in_a_running_and_in_a_sleeping_thread(guest):
    events = guest.run("python").events
    running = ["<module>", *["descend"] * 20, "leaf"]
    assert_whole(events["cpu"], lambda stack: generated(stack) == running, at_least=20)
    asleep = events["offcpu"].containing("[sleeping]_[k]")
    if guest.walks_sleepers:
        assert_whole(asleep, lambda stack: generated(stack) == ["nap"], 1)
    else:
        assert_all(asleep, lambda stack: stack.truncated == "unreadable-stack", at_least=900_000)
    assert ("already asleep" in guest.run("python").stderr) != guest.walks_sleepers


@pytest.mark.scenario("unforeseen")
def test_a_step_that_is_loaded_late_takes_over_with_the_least_privilege(guest):
    run = guest.run("unforeseen")
    assert re.findall(r"with the runtimes:(.*)", run.stderr) == ["", " python"]
    running = ["<module>", *["descend"] * 20, "leaf"]
    assert_enough(run.stacks.where(lambda stack: generated(stack) == running), 20)
    assert_all_are(in_leaf(run.stacks.of("plain")), PLAIN)


@pytest.mark.scenario("deep")
def test_ten_thousand_frames_are_all_there(guest):
    stacks = in_leaf(guest.run("deep").stacks)
    whole = stacks.where(lambda stack: not stack.truncated)
    assert_enough(whole, 1)
    assert {stack.truncated for stack in stacks} <= {None, "time-budget"}
    expected = ("main", "deep", *["descend"] * 10000, "burn", "leaf")
    assert not whole.where(lambda stack: stack.below("main") != expected)


@pytest.mark.scenario("shapes")
def test_nested_signal_handlers_lead_back_to_the_interrupted_code(guest):
    assert_all_are(
        in_leaf(guest.run("shapes").stacks.of("signals")),
        ("_start", "main", "signals", "outer_handler", "inner_handler", "burn", "leaf"),
    )


@pytest.mark.scenario("shapes")
def test_every_thread_is_sampled_and_reaches_its_root(guest):
    stacks = in_leaf(guest.run("shapes").stacks.of("threads"))
    assert_all_are(stacks, ("worker", "burn", "leaf"))
    assert len({stack.thread for stack in stacks}) == 3


@pytest.mark.scenario("shapes")
def test_stacks_lead_out_of_the_vdso_and_the_plt(guest):
    stacks = guest.run("shapes").stacks.of("clocks")
    called = stacks.where(lambda stack: re.search("clock_gettime|vdso", "".join(stack.user[-1:])))
    assert_all_are(called, ("_start", "main", "clocks"))
    with statistical():
        assert called.where(lambda stack: len(stack.below("clocks")) >= 3), called


@pytest.mark.scenario("shapes")
def test_stripped_go_is_unwound_and_named(guest):
    stacks = in_leaf(guest.run("shapes").stacks.of("gopher"), "main.leaf")
    expected = ("runtime.main", "main.main", "main.burn", "main.leaf")
    assert_whole(once_loaded(stacks), lambda stack: stack.below("runtime.main") == expected)


@pytest.mark.scenario("shapes")
def test_short_processes_are_unwound_from_their_first_instruction(guest):
    stacks = guest.run("shapes").stacks.of("brief")
    assert_whole(stacks, share=0.95, at_least=50)


@pytest.mark.scenario("shapes")
def test_kernel_frames_have_names(guest):
    stacks = guest.run("shapes").stacks
    with statistical():
        assert stacks.where(lambda stack: any("execve" in frame for frame in stack.kernel))


@pytest.mark.scenario("container")
def test_a_container_is_unwound_with_its_own_files(guest):
    assert_all_are(in_leaf(guest.run("container").stacks.of("contained")), PLAIN)


@pytest.mark.scenario("unprivileged")
def test_bpf_and_perfmon_are_enough_at_paranoid_2(guest):
    assert_all_are(in_leaf(guest.run("unprivileged").stacks), PLAIN)


@pytest.mark.scenario("refused")
def test_debians_paranoid_3_is_refused_with_the_cure(guest):
    message = guest.run("refused", status=125).stderr
    assert re.search(r"perf_event_paranoid ?= ?2", message), message
    assert "ebpfprof: profiling" not in message


@pytest.mark.scenario("locked")
def test_too_little_locked_memory_is_refused_with_the_cure(guest):
    assert "ulimit -l unlimited" in guest.run("locked", status=125).stderr


@pytest.mark.scenario("mixed")
def test_without_the_features_that_ubuntu_22_04_lacks_the_stacks_are_the_same(guest):
    assert_all_are(in_leaf(guest.run("mixed").stacks), PLAIN)


@pytest.mark.scenario("hotplug")
def test_a_cpu_is_sampled_each_time_that_it_comes_online(guest):
    stacks = in_leaf(guest.run("hotplug").stacks)
    processes = {stack.process for stack in stacks}
    assert len(processes) == 2, stacks
    for process in processes:
        assert_all_are(stacks.of(process), PLAIN)


def test_sleep_is_charged_to_the_sleeping_stack(guest):
    stacks = guest.run("events").events["offcpu"].containing("sleeper")
    asleep = stacks.where(lambda stack: any("nanosleep" in frame for frame in stack.user))
    assert_all_are(asleep, ("_start", "main", "sleeper"), at_least=900_000)
    # A page fault on the way may wait for a lock, and a task ends that.
    wakers = {stack.waker.process for stack in asleep.containing("[sleeping]_[k]")}
    assert wakers - {"[woken by something unknown]"} == {"[woken by a timer]"}


def test_allocations_are_charged_to_the_allocating_stack(guest):
    stacks = guest.run("events").events["alloc"].where(lambda stack: "allocator" in stack.user)
    assert_all_are(stacks, ("_start", "main", "allocator"))
    with statistical():
        assert stacks.total == pytest.approx(200 << 20, rel=0.2)


@pytest.mark.scenario("memory")
def test_resident_growth_is_read_from_the_page_tables(guest):
    events = guest.run("memory").events
    kept = dict.fromkeys(["leaks", "remaps", "populates", "leaks_huge_pages"], "anonymous")
    kept |= {"shares": "shared", "leaks_hugetlb": "hugetlb"}
    gone = dict.fromkeys(["unmaps", "reads_zeros", "reads_huge_zeros", "frees_lazily"], "anonymous")
    for step, kind in (kept | gone).items():
        found = events["rss"].containing(step).containing(f"[{kind}]_[k]").total
        assert found == pytest.approx(16 << 20 if step in kept else 0, abs=512 << 10), step
    assert events["faults"].containing("unmaps").containing("[minor fault]_[k]")


@pytest.mark.scenario("one_hook")
def test_the_huge_zero_page_is_no_growth_where_a_written_page_was(guest):
    stacks = guest.run("one_hook").stacks.containing("[anonymous]_[k]")
    sizes = {"rereads_huge_pages": 0, "leaks": 16 << 20, "leaks_huge_pages": 16 << 20}
    for step, size in sizes.items():
        assert stacks.containing(step).total == pytest.approx(size, abs=512 << 10), step


@pytest.mark.scenario("rare_wait")
def test_a_rare_wait_at_a_busy_site_has_its_own_caller_and_time(guest):
    run = guest.run("rare_wait")
    in_timer = run.stacks.where(lambda stack: "timerfd_read" in "".join(stack.kernel))

    assert_whole(in_timer, lambda stack: stack.below("ask")[1] == "ask_seldom", 1)
    with statistical():
        assert run.stats["waits_skipped"] > 100
    with statistical():
        assert in_timer.total == pytest.approx(int(run.stdout.split()[1]), rel=0.1)


def test_no_program_uses_half_of_the_verifiers_limit(guest, headroom):
    log = "".join(file.read_text() for file in guest.results.glob("*/stderr"))
    found = re.findall(r"verifier: (\S+) (\d+) instructions", log)
    counts = headroom[guest.name] = dict(sorted((name, int(count)) for name, count in found))
    sleepers = "sample_sleeper" if guest.walks_sleepers else "note_sleeper"
    assert {"sample_cpu", sleepers, "note_call", "match_running"} < set(counts)
    assert max(counts.values()) <= 500_000, counts


@pytest.mark.parametrize(("side", "other"), [("left", "right"), ("right", "left")])
def test_stress_gives_no_frame_from_a_file_that_was_never_mapped(guest, side, other):
    stacks = guest.run("stress").stacks.of(f"churn_{side}")
    with statistical():
        assert stacks.containing("load").containing(f"{side}_work"), stacks
    assert not stacks.where(lambda stack: any(other in frame for frame in stack.user))
    assert_true(stacks, true_calls.churn(f"{side}_work"))


def test_stress_leaves_no_cut_stack_unmarked(guest):
    run = guest.run("stress")
    stacks = Stacks(run.stacks.of("churn_left") + run.stacks.of("churn_right"))
    complete = stacks.where(lambda stack: stack.user and not stack.truncated)
    assert_enough(complete, 100)
    assert not complete.where(lambda stack: not reaches_a_root(stack.user))
    assert run.stats["samples"] == run.stacks.total
    assert run.stats["complete"] == run.stacks.where(lambda stack: not stack.truncated).total


def reaches_a_root(frames):
    """The program's entry, the loader's, or libc's two frames that start a thread."""
    # A thread's first instructions are in clone.
    if frames[0] == "_start" or frames[0].startswith("ld-linux") or frames == ("clone",):
        return True
    in_libc = all(frame.startswith("libc.so.6+") for frame in frames[:2])
    return in_libc and not {"main", "load", "map"} & set(frames[:2] + frames[3:])
