"""Thread-safe (ZTS) builds of PHP, and the engine as a library. A stand-in plays both."""

import subprocess

import pytest

from support import build, runtime
from support.chance import statistical
from support.expect import assert_all, assert_whole
from support.interpreters import sample_with_lines, start, versions
from support.runtimes import generated, sample_for

NEWEST = "php-8.5"
MUSL = "musl-gcc"


def engine_flags(version=NEWEST):
    include = runtime(version, "php").parents[1] / "include/php"
    return [
        "-w",
        "-D_GNU_SOURCE",
        *(f"-I{include / each}" for each in ("", "main", "Zend", "TSRM")),
    ]


def thread_safe(model):
    return ["-DZTS", f'-DMODEL="{model}"']


def program(*flags, version=NEWEST):
    flags = [*engine_flags(version), *thread_safe("local-exec"), "-rdynamic", *flags]
    return build(["php/host.c", "php/engine.c"], *flags)


def library(*flags, compiler=None):
    flags = [*engine_flags(), "-shared", "-fPIC", "-s", *flags]
    return build("php/engine.c", *flags, compiler=compiler, name="libphp.so")


def linked_to(engine, *flags, compiler=None):
    return build("php/host.c", "-Wl,--no-as-needed", str(engine), *flags, compiler=compiler)


def assert_each_thread_has_its_own_frames(*command, threads=3):
    _, samples = sample_with_lines(start(*command).pid, 0.15)
    seen = set()
    for sample in samples:
        names = [frame.name for frame in sample.frames]
        (number,) = (number for number in range(threads) if f"thread_{number}" in names)
        job = [f"job_{number}", "/srv/jobs.php", 0]
        assert sample.interpreted == [["{main}", "/srv/index.php", 10 + number], job], names
        assert not sample.truncated, names
        seen.add(number)
    with statistical():
        assert len(seen) == threads


@pytest.mark.parametrize("version", versions("php-"))
def test_each_thread_of_a_program_has_its_own_frames(version):
    assert_each_thread_has_its_own_frames(program(version=version), "none")


# PHP takes the first model with glibc, and the compiler's own with musl.
@pytest.mark.parametrize("loaded", ["at the start", "by dlopen"])
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", thread_safe("initial-exec")),
        (MUSL, thread_safe("global-dynamic")),
        (MUSL, [*thread_safe("global-dynamic"), "-mtls-dialect=gnu2"]),
    ],
    ids=["glibc", "musl", "descriptors"],
)
def test_each_thread_in_a_stripped_library_has_its_own_frames(compiler, flags, loaded):
    engine = library(*flags, compiler=compiler)
    if loaded == "by dlopen":
        command = [build("php/host.c", compiler=compiler), "none", engine]
    else:
        command = [linked_to(engine, compiler=compiler), "none"]
    assert_each_thread_has_its_own_frames(*command)


@pytest.mark.parametrize(
    ("engine_is", "host_is", "threads"),
    [
        (thread_safe("initial-exec"), ["-DCOPY=executor_globals_offset"], 3),
        ([], ["-DCOPY=executor_globals", "-DALONE"], 1),
    ],
    ids=["zts", "nts"],
)
def test_a_variable_that_the_program_has_copied_is_read_there(engine_is, host_is, threads):
    host = linked_to(library(*engine_is), *host_is)
    assert "_COPY" in subprocess.check_output(["readelf", "-rW", host], text=True)
    assert_each_thread_has_its_own_frames(host, "none", threads=threads)


@pytest.mark.parametrize(
    "damage", ["no-entry", "foreign-entry", "wild-entry", "freed-entry", "foreign-globals"]
)
def test_a_thread_without_globals_of_its_own_is_marked_and_gets_no_others(damage):
    stacks = sample_for(start(program(), damage).pid, 0.15).stacks
    assert_all(
        stacks.containing("thread_2"),
        lambda stack: stack.truncated == "missing-frames" and not generated(stack),
        at_least=5,
    )
    assert_all(
        stacks.containing("thread_1"),
        lambda stack: not stack.truncated and generated(stack) == ["{main}", "job_1"],
        at_least=5,
    )


def test_a_build_with_too_many_thread_local_words_has_native_stacks_and_a_line():
    run = sample_for(start(program("-DPADDING=20000"), "none").pid, 0.1)
    assert_whole(run.stacks, lambda stack: "execute_ex" in stack.user and not generated(stack))
    assert run.stderr.count("the executor's globals cannot be found") == 1
