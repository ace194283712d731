"""Node.js, started earlier and with no flag that names its code, has its functions and lines."""

import re
import shutil
import signal
from collections import Counter

import pytest

from support import Profiler, build, ebpfprof, profile
from support.chance import statistical
from support.expect import assert_enough, assert_share, assert_whole, once_loaded
from support.interpreters import (
    EVERY_VERSION,
    line_of,
    own_backtrace,
    read_samples,
    sample_with_lines,
    start,
)
from support.runtimes import sample_for, wait_for_cpu_time
from support.v8 import (
    NODES,
    PROGRAMS,
    javascript,
    judge,
    major,
    node,
    start_node,
    v8_file,
)

DEPTH = 500
WARM = 60000

# The flags, and the arguments after the depth. --no-opt leaves Maglev where there is one.
TIERS = {
    "interpreted": ([], []),
    "copies-of-the-interpreter": (["--interpreted-frames-native-stack"], []),
    "baseline": (["--always-sparkplug"], []),
    "middle": (["--no-opt"], [WARM]),
    "optimized": ([], [WARM]),
    "deoptimized": (["--allow-natives-syntax"], [WARM, "deoptimize"]),
}


def in_turn(name, cases, always=()):
    """Parameters: the versions take turns at the cases. With EVERY_VERSION, each has them all."""
    pairs = [
        (version, case)
        for number, case in enumerate(cases)
        for version in NODES
        if EVERY_VERSION or case in always or version == NODES[number % len(NODES)]
    ]
    return pytest.mark.parametrize(("version", name), pairs)


one_version = pytest.mark.parametrize("version", NODES if EVERY_VERSION else NODES[-1:])


def without_maglev(version):
    return ["--no-maglev"] if major(version) >= 22 else []


def assert_has_callers(samples, truth):
    """V8's backtrace has no name for an anonymous function, and ours has its place."""
    whole = [sample for sample in samples if not sample.truncated]
    for sample in whole:
        frames = sample.interpreted
        assert [frame[1:] for frame in frames[: len(truth)]] == [frame[1:] for frame in truth]
        for (name, _, _), (true_name, _, _) in zip(frames, truth, strict=False):
            assert name == true_name or (not true_name and name.startswith("(anonymous"))
        assert [name for name, _, _ in frames[len(truth) :]] == ["spin"]
    with statistical():
        total = sum(sample.count for sample in samples)
        assert total >= 30
        assert sum(sample.count for sample in whole) >= 0.99 * total


@in_turn("tier", TIERS, always=("interpreted", "optimized"))
def test_deep_recursion_has_the_functions_and_lines_of_v8s_own_backtrace(version, tier):
    flags, arguments = TIERS[tier]
    flags = [*flags, "--no-concurrent-recompilation"]
    process = start_node(version, "recursion.js", DEPTH, *arguments, flags=flags)
    truth = own_backtrace(process)
    assert Counter(name for name, _, _ in truth)["first"] == (DEPTH + 2) // 3
    run, samples = sample_with_lines(process.pid, 0.15)
    assert_has_callers([each for each in samples if each.interpreted or each.truncated], truth)
    assert "Node.js process" not in run.stderr
    with statistical():
        assert run.stats["guessed"] <= 0.05 * run.stats["samples"]
    if tier in ("optimized", "deoptimized"):
        assert any(
            re.fullmatch(r"(first|second|third)_\[i\]", frame)
            for stack in run.stacks
            for frame in stack.user
        )


# V8's backtrace has the name that a function was given as it ran, and calls what eval runs "eval".
UNNAMED = (None, "eval", "[Symbol.iterator]", "[Symbol.toPrimitive]")
EARLY_MAGLEV = [
    "--invocation-count-for-maglev=10",
    "--minimum-invocations-after-ic-update=10",
    "--no-maglev-osr",
]


@pytest.mark.parametrize("version", NODES)
def test_each_way_to_make_a_call_has_the_frames_of_v8s_own_backtrace(version):
    # The callers are Maglev's code from the start, and not only if the profiler is slow to begin.
    flags = EARLY_MAGLEV if major(version) >= 26 else []
    process = start_node(version, "constructs.js", flags=flags)
    truth, seen = own_backtrace(process), set()
    for sample in sample_with_lines(process.pid, 0.4, "-F", 1999)[1]:
        frames = sample.interpreted
        if sample.truncated or not frames or not frames[-1][0].startswith("spin_"):
            continue
        way = frames[-1][0].removeprefix("spin_")
        seen.add(way)
        assert [[name.split(" ")[0], file, line] for name, file, line in frames[:-1]] == [
            ["(anonymous" if name in UNNAMED else name.split(" ")[0], file or "<eval>", line]
            for name, file, line in truth[way]
        ]
    with statistical():
        assert seen == set(truth)


def without_wrappers(stack):
    """V8 inlines those between JavaScript and WebAssembly, or has builtins for them, or neither."""
    return [name for name in javascript(stack) if name not in ("js-to-wasm", "wasm-to-js")]


def is_a_part_of(names, *chains):
    return any(names == chain[: len(names)] for chain in chains)


# What may be below `main`; most of the time is spent at the end of the first.
PLACES = {
    "regexp": [["regexp", "RegExp: (?:a|b)+?c"], ["regexp", "RegExp"]],
    "generator": [["generator", "produce", "burn"]],
    "getter": [["getter", "get fläche", "burn"], ["getter", "Größe"]],
    "builtin": [
        ["builtin", f"(anonymous places.js:{line_of(PROGRAMS / 'places.js', '.sort(')})", "burn"]
    ],
    "reentry": [
        ["reentry", f"(anonymous places.js:{line_of(PROGRAMS / 'places.js', 'JSON.')})", "burn"]
    ],
}


def below_main(stack):
    names = without_wrappers(stack)
    return names[names.index("main") + 1 :] if "main" in names else []


@in_turn("place", PLACES, always=("regexp",))
def test_code_in_every_place_has_its_name_and_its_callers(version, place):
    # Before Node.js 26, Maglev's code does not say what is inlined between its calls.
    flags = without_maglev(version) if major(version) < 26 else []
    stacks = sample_for(start_node(version, "places.js", place, flags=flags).pid, 0.15).stacks
    assert_whole(stacks, lambda stack: is_a_part_of(below_main(stack), *PLACES[place]))
    assert_share(stacks.where(below_main), lambda stack: below_main(stack) == PLACES[place][0], 0.8)


@pytest.mark.parametrize("version", NODES)
def test_webassembly_has_its_functions_also_one_without_a_frame(version):
    stacks = sample_for(start_node(version, "places.js", "wasm").pid, 0.3, "-F", 1999).stacks
    own, imported = ["wasm", "run", "step"], ["wasm", "run", "relay", "fromWasm", "burn"]
    # A call may go through a jump table. An import's wrapper is known only while it has a frame.
    glue = [[*own[:depth], "wasm-stub"] for depth in (1, 2, 3)]
    glue += [[*imported[:3], name] for name in ("wasm-stub", "wasm-function[0]", "[jit]")]
    assert_whole(stacks, lambda stack: is_a_part_of(below_main(stack), own, imported, *glue))
    assert_enough(stacks.where(lambda stack: below_main(stack) == own), 2)
    assert_enough(stacks.where(lambda stack: below_main(stack)[:4] == imported[:4]))


@one_version
def test_an_async_function_is_under_the_queue_that_resumed_it(version):
    stacks = sample_for(start_node(version, "places.js", "async").pid, 0.15).stacks
    resumed = stacks.where(lambda stack: "resumed" in javascript(stack))
    assert_share(resumed, lambda stack: "main" not in javascript(stack), 0.9, 30)
    assert_whole(stacks)


@in_turn(
    "flags", [["--max-lazy", "--no-opt", "--no-sparkplug"], ["--always-sparkplug", "--no-opt"], []]
)
def test_the_innermost_function_has_the_line_that_is_running(version, flags):
    flags = [*flags, *without_maglev(version)]
    process = start_node(version, "places.js", "lines", flags=flags)
    lines = Counter()
    for sample in sample_with_lines(process.pid, 0.4, "-F", 1999)[1]:
        if sample.interpreted and sample.interpreted[-1][0] == "twoLoops":
            lines[sample.interpreted[-1][2]] += sample.count
    short, long = (
        lines[line_of(PROGRAMS / "places.js", f"// {each} loop")] for each in ("short", "long")
    )
    with statistical():
        assert short + long >= max(0.93 * lines.total(), 100), lines
        assert long / (short + long) == pytest.approx(0.75, abs=0.12)


def assert_both_workers_are_named(process):
    process.wait_for("ready\nready")
    stacks = sample_for(process.pid, 0.3).stacks
    chains = [*PLACES["generator"], *PLACES["getter"]]
    assert_whole(stacks, lambda stack: is_a_part_of(below_main(stack), *chains))
    assert not stacks.containing("[jit]_[j]")
    for place in ("generator", "getter"):
        assert_enough(stacks.where(lambda stack, place=place: place in below_main(stack)))


@pytest.mark.sanitized
@one_version
def test_each_worker_thread_has_its_own_functions(version):
    # Some of their frames stay interpreted, in whichever mapping of the builtins each one uses.
    flags = ["--no-sparkplug", *without_maglev(version)]
    assert_both_workers_are_named(start_node(version, "places.js", "workers", flags=flags))


def test_builtins_that_v8_had_to_copy_are_still_known(tmp_path):
    program = shutil.copy(node("system"), tmp_path / "node")
    flags = ["--no-opt", "--no-sparkplug", *without_maglev("system")]
    command = ["env", f"LD_LIBRARY_PATH={v8_file('system').parent}", program, *flags]
    assert_both_workers_are_named(start(*command, PROGRAMS / "places.js", "workers", "unlinked"))


def test_a_program_of_another_name_is_read_too(tmp_path):
    """Such as an application that has been built into a copy of node."""
    program = shutil.copy(node("system"), tmp_path / "server")
    process = start(program, PROGRAMS / "recursion.js", 30)
    samples = sample_with_lines(process.pid, 0.15)[1]
    named = [each for each in samples if each.interpreted or each.truncated]
    assert_has_callers(named, own_backtrace(process))
    process.kill()
    process = start(program, PROGRAMS / "places.js", "blocked").wait_for_state("S")
    stacks = profile("-e", "offcpu", "-d", "0.3s", "-p", process.pid).stacks
    assert [below_main(stack) for stack in stacks if javascript(stack)] == [["blocked"]]


def count_rounds(stacks):
    """Of reuse.js. No stack may have functions of two rounds, or of two lanes."""
    rounds = set()
    for stack in stacks:
        names = " ".join(javascript(stack))
        lanes = set(re.findall(r"\b(?:lane|outer|inner)(\d)", names))
        numbers = set(re.findall(r"\b(?:outer|inner)\d_(\d+)", names))
        assert len(lanes) <= 1 and len(numbers) <= 1, stack
        assert all(int(number) % 7 == int(lane) for number in numbers for lane in lanes), stack
        rounds |= numbers
    return len(rounds)


@one_version
def test_callers_that_live_on_are_named_also_long_after_collections(version):
    process = start_node(version, "reuse.js", 10, flags=["--expose-gc"])
    profiler = Profiler("-F", 499, "-p", process.pid)
    wait_for_cpu_time(process.pid, 0.2)
    profiler.signal(signal.SIGSTOP)
    wait_for_cpu_time(process.pid, 0.4)
    profiler.signal(signal.SIGCONT)
    stacks = profiler.stop().stacks
    count_rounds(stacks)
    running = stacks.where(lambda stack: len(javascript(stack)) > 3)
    assert_share(running, lambda stack: "Module._compile" in javascript(stack), 0.9, 50)


@in_turn("milliseconds", [25, 3])
def test_a_function_never_has_the_name_of_one_that_was_at_its_address(version, milliseconds):
    process = start_node(version, "reuse.js", milliseconds, flags=["--expose-gc"])
    stacks = sample_for(process.pid, 0.8, "-F", 1999).stacks
    named = stacks.where(lambda stack: re.search(r"\b(outer|inner)\d_", " ".join(stack.user)))
    rounds = count_rounds(stacks)
    with statistical():
        assert rounds >= 10
        assert stacks.containing("[jit]_[j]").total <= 0.1 * named.total


@pytest.mark.sanitized
@one_version
def test_collections_of_young_objects_make_no_new_sites(version):
    flags = ["--trace-gc", "--max-semi-space-size=1", "--no-opt", *without_maglev(version)]
    process = start_node(version, "young.js", flags=flags)
    run = sample_for(process.pid, 0.6, "-F", 1999)
    assert process.stdout.count("Scavenge") > 100
    assert not run.stacks.containing("[jit]_[j]")
    # Each stack has 22 frames of two functions, which have some 200 instructions between them.
    assert run.stats["sites_read"] < 400 < run.stacks.total


@one_version
def test_a_thread_that_was_already_asleep_has_its_functions(version):
    process = start_node(version, "places.js", "blocked").wait_for_state("S")
    stacks = profile("-e", "offcpu", "-d", "0.4s", "-p", process.pid).stacks
    assert_whole(stacks, share=1)
    assert [below_main(stack) for stack in stacks if javascript(stack)] == [["blocked"]]


@one_version
def test_the_summary_names_the_cxx_that_is_called_and_not_the_builtin_between(version):
    run = sample_for(start_node(version, "places.js", "native").pid, 0.15)
    assert re.search(r"pbkdf2Sync \(\S+\) -> node::crypto::", run.stderr)
    assert "-> Builtins_" not in run.stderr


@one_version
def test_an_allocation_has_the_function_that_asked_for_it(version):
    process = start_node(version, "places.js", "allocating")
    stacks = profile("-e", "alloc", "-d", "0.3s", "-p", process.pid).stacks
    assert_share(stacks, lambda stack: below_main(stack)[:1] == ["allocating"], 0.9)
    assert_whole(stacks)


@pytest.mark.parametrize("version", NODES)
def test_a_command_is_named_from_its_start_and_a_module_has_its_path(version, tmp_path):
    module = tmp_path / "a b" / "main.mjs"
    module.parent.mkdir()
    module.write_text(
        "// \u2028\r\n"
        "const work = { spin() { for (const end = Date.now() + 400; Date.now() < end; ); } };\r"
        "work.spin();\n"
    )
    profile("--no-jit-env", "-F", 499, "-o", tmp_path / "cpu.pb.gz", "--", node(version), module)
    samples = read_samples(tmp_path / "cpu.pb.gz")
    spinning = [each for each in samples if not each.truncated and "spin" in str(each.interpreted)]
    for sample in spinning:
        assert sample.interpreted[-2:] == [
            ["(anonymous main.mjs:1)", str(module), 4],
            ["spin", str(module), 3],
        ]
    with statistical():
        assert sum(sample.count for sample in spinning) >= 10


@pytest.mark.parametrize(
    ("version", "problem"),
    [
        ((99, 1), "has V8 99.1, which this ebpfprof cannot read"),
        ((14, 6), "lacks the v8dbg_ symbols"),
    ],
)
def test_a_v8_that_cannot_be_read_has_native_stacks_and_one_line_that_says_why(version, problem):
    process = start(
        build(
            "v8/unknown.c",
            "-rdynamic",
            f"-DMAJOR={version[0]}",
            f"-DMINOR={version[1]}",
            name="node",
        )
    )
    run = sample_for(process.pid, 0.15)
    advice = rf"Node.js process {process.pid} {problem}.*? --perf-basic-prof"
    assert len(re.findall(advice, " ".join(run.stderr.split()))) == 1
    assert re.search(advice, " ".join(ebpfprof("doctor", "-p", process.pid).stdout.split()))
    assert_whole(once_loaded(run.stacks), lambda stack: "main" in stack.user)


@pytest.mark.parametrize("flags", [[], ["--no-opt", "--liftoff-only"]], ids=["optimized", "no-opt"])
@pytest.mark.parametrize("version", NODES)
def test_single_stepping_varied_code_finds_the_true_caller(version, flags):
    arguments = ["tail-calls"] if major(version) >= 20 else []
    judge(version, start_node(version, "varied.js", *arguments, flags=flags), 15000)
