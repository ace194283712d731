"""Hosts that are tight work, and those that are unfit get one message with cause and cure."""

import shutil
import subprocess

import pytest

from support import (
    CHECKOUT,
    EBPFPROF,
    Process,
    Profiler,
    build,
    ebpfprof,
    parse_folded,
    profile,
    true_calls,
)
from support.containers import LEAST_CAPABILITIES
from support.expect import (
    assert_true,
    assert_whole,
    once_loaded,
)

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
WORK = ("main", "outer", "inner")


def with_ambient(capabilities):
    return [*AS_NOBODY, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]


def after_mounting(script):
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def assert_unfit(run, *words):
    assert run.status == 1, run.stderr
    message, cure = run.stderr.splitlines()
    assert message.startswith("ebpfprof: cannot ")
    assert cure
    for word in words:
        assert word in run.stderr


def profile_worker(prefix, public):
    profiler = Profiler("--", "./worker", 200, prefix=prefix, **public)
    profiler.send()
    profiler.popen.stdin.close()
    return profiler.finish().stacks


def assert_worker_is_whole(stacks):
    stacks = stacks.containing("inner")
    assert_true(stacks, true_calls.worker())
    assert_whole(once_loaded(stacks), lambda stack: stack.below("main") == WORK, at_least=20)


@pytest.fixture
def public(public_path):
    """The profiler and a workload, where any user may run them."""
    shutil.copy(EBPFPROF, public_path)
    shutil.copy(build("host/worker.c"), public_path)
    return {"program": public_path / "ebpfprof", "cwd": public_path}


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        (AS_NOBODY, ["CAP_BPF and CAP_PERFMON are missing", "sudo"]),
        (with_ambient("+bpf"), [": CAP_PERFMON is missing"]),
        (with_ambient("+perfmon"), [": CAP_BPF is missing"]),
        (["unshare", "--map-root-user"], ["user namespace"]),
        (["setarch", "--uname-2.6"], ["too old", "5.10"]),
        (after_mounting("mount -t tmpfs none /sys/kernel/btf"), ["CONFIG_DEBUG_INFO_BTF"]),
        (after_mounting("mount -t tmpfs none /sys"), ["/sys is not mounted"]),
        (after_mounting("mount -t tmpfs none /proc"), ["/proc is not mounted"]),
    ],
)
def test_an_unfit_host_is_told_why(prefix, words, public):
    assert_unfit(ebpfprof("-d", 1, prefix=prefix, **public), *words)


@pytest.mark.parametrize("call", ["bpf", "perf_event_open"])
@pytest.mark.parametrize("answer", ["errno", "kill"])
def test_a_seccomp_filter_is_named_even_if_it_kills(call, answer, tmp_path):
    run = ebpfprof("-d", 1, prefix=[build("host/forbid.c"), call, answer], cwd=tmp_path)
    assert_unfit(run, f"seccomp filter blocks {call}().")


def test_a_seccomp_filter_that_allows_both_calls_is_no_obstacle():
    profile("--", "true", prefix=[build("host/forbid.c"), "ptrace", "kill"])


def test_an_unfit_host_does_not_run_the_command(public):
    run = ebpfprof("--", "echo", "ran", prefix=AS_NOBODY, **public)
    assert (run.status, run.stdout) == (125, "")


@pytest.mark.parametrize("limit", ["--memlock=0", "--nofile=64"])
def test_tight_limits_are_enough(limit, public):
    assert_worker_is_whole(profile_worker(["prlimit", limit], public))


def test_too_few_descriptors_are_blamed(tmp_path):
    run = ebpfprof("-d", 1, prefix=["prlimit", "--nofile=10"], cwd=tmp_path)
    assert run.status == 1
    assert "ulimit -n" in run.stderr


@pytest.mark.parametrize("file_sets", [None, "+ep", "+p"])
def test_bpf_and_perfmon_are_enough_and_do_not_pass_to_the_command(file_sets, public):
    prefix = AS_NOBODY if file_sets else with_ambient("+" + ",+".join(LEAST_CAPABILITIES))
    if file_sets:
        names = "cap_" + ",cap_".join(LEAST_CAPABILITIES)
        subprocess.run(["setcap", names + file_sets, public["program"]], check=True)
    assert_worker_is_whole(profile_worker(["prlimit", "--memlock=0", *prefix], public))
    run = profile(
        "--", "grep", "-E", "Cap(Inh|Prm|Amb)", "/proc/self/status", prefix=prefix, **public
    )
    assert run.stdout.count(f"\t{0:016}\n") == 3


def test_pids_are_those_of_our_namespace_even_with_an_outer_proc(public):
    script = """
        ./worker; sleep 0.3
        echo | unshare --pid --fork ./worker 200
        sh -c 'echo next $$'
    """
    for mount in ([], ["--mount-proc"]):
        prefix = ["unshare", "--pid", "--fork", *mount]
        run = profile("--split-by", "pid", "--", "sh", "-c", script, prefix=prefix, **public)
        assert_worker_is_whole(run.stacks)
        assert "ready 1\n" in run.stdout
        (process,) = {stack.process for stack in run.stacks.containing("inner")}
        assert 1 < int(process.removeprefix("worker (")[:-1]) < int(run.stdout.split()[-1])


def test_a_nested_namespaces_process_has_the_pid_that_we_see():
    parent = Process("unshare", "--pid", "--fork", build("host/worker.c"), 300).wait_for("ready 1")
    pid = int(subprocess.check_output(["pgrep", "-P", str(parent.pid)]))
    profiler = Profiler("-F", 499, "--split-by", "pid", "-p", pid)
    parent.send()
    parent.wait_for("done")
    assert_worker_is_whole(profiler.stop().stacks.of(f"worker ({pid})"))


@pytest.fixture(scope="module")
def guest_results(tmp_path_factory):
    """What needs a sysctl changed runs in a guest."""
    folder = tmp_path_factory.mktemp("guest")
    worker = build("host/worker.c")
    script = f"""
        mkdir -p {folder} && cd {folder}
        echo 2 >/proc/sys/kernel/kptr_restrict
        echo 400 >/proc/sys/kernel/perf_event_max_sample_rate
        {EBPFPROF} -o hidden.folded -- sh -c '{worker}
            dd if=/dev/zero of=/dev/null bs=1M count=200; echo | {worker} 1000' 2>hidden.stderr
        mount -t securityfs none /sys/kernel/security
        echo confidentiality >/sys/kernel/security/lockdown
        {EBPFPROF} -d 1 2>lockdown.stderr
        true
    """
    guest = Process(
        CHECKOUT / "tools/guest",
        "-f",
        EBPFPROF,
        "-f",
        worker,
        "-o",
        folder,
        "--",
        "sh",
        "-c",
        script,
    )
    assert guest.wait(300) == 0, guest.stdout + guest.stderr
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_hidden_kernel_addresses_leave_one_kernel_frame_and_one_line_that_says_why(guest_results):
    stacks = parse_folded(guest_results["hidden.folded"])
    assert_worker_is_whole(stacks)
    assert {stack.kernel for stack in stacks} == {(), ("[kernel]_[k]",)}
    assert (
        sum("kptr_restrict" in line for line in guest_results["hidden.stderr"].split("ebpfprof: "))
        == 1
    )


def test_the_frequency_stays_clear_of_the_kernels_throttling(guest_results):
    assert "sampling at 200 Hz instead of 997" in guest_results["hidden.stderr"]


def test_lockdown_is_named(guest_results):
    assert "lockdown=integrity" in guest_results["lockdown.stderr"]
