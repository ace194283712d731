"""Vendors' mixes of features, and kernels that are built without some, imitated on this one."""

import ctypes
import json
import struct
from pathlib import Path

import pytest

from support import Process, Profiler, build, ebpfprof, profile
from support.chance import statistical
from support.expect import assert_whole, once_loaded
from support.interpreters import start
from support.mixes import MIXES, WALKS_SLEEPERS
from support.runtimes import generated, wait_for_cpu_time
from support.v8 import node

NO_SLEEPERS = "this kernel gives no user stacks of threads that are already asleep"
SPINNER = """
function leaf() { for (let i = 0; i < 1e6; i++); }
function spin() { console.log("ready"); for (;;) leaf(); }
spin();
"""


def without(features):
    return {"EBPFPROF_DEV_WITHOUT": features}


# `make test` boots 5.10 itself.
@pytest.mark.parametrize(
    "mix", [pytest.param(mix, marks=pytest.mark.slow) if mix == "5.10" else mix for mix in MIXES]
)
def test_a_vendors_mix_has_a_runtimes_names_and_the_waits_of_sleepers(mix):
    hung = Process(build("waits.c"), "hang").wait_for("hanging").wait_for_state("S")
    spinner = start(node("system"), "-e", SPINNER)
    options = ["-e", "cpu", "-e", "offcpu", "--wakers", "-F", 499, "--no-inline"]
    profiler = Profiler(*options, "-p", hung.pid, "-p", spinner.pid, env=without(MIXES[mix]))
    wait_for_cpu_time(spinner.pid, 0.3)
    run = profiler.stop()
    spinner.kill()

    assert "there is no feature" not in run.stderr
    spinning = once_loaded(run.events["cpu"]).containing("spin_[j]")
    assert_whole(spinning, lambda stack: generated(stack)[-1] in ("spin", "leaf"), 0.9, 50)
    (asleep,) = run.events["offcpu"].where(lambda stack: "pause" in "".join(stack.kernel))
    assert "[sleeping]_[k]" in asleep.fields
    assert (NO_SLEEPERS in run.stderr) == (mix not in WALKS_SLEEPERS)
    if mix in WALKS_SLEEPERS:
        assert asleep.below("main")[:501] == ("main", *["in_hang"] * 500)
    else:
        assert (asleep.truncated, asleep.user) == ("unreadable-stack", ())


@pytest.mark.slow
def test_without_cookies_or_a_switchs_state_allocations_and_waits_are_told_apart(tmp_path):
    events = tmp_path / "events"
    events.symlink_to(build("matrix/shapes.c"))
    options = ["-e", "offcpu", "-e", "alloc", "--inuse"]
    run = profile(*options, "--", events, 200, env=without(MIXES["5.10"]))

    allocated = run.events["alloc"].containing("allocator")
    assert_whole(allocated, lambda stack: stack.below("main")[1:3] == ("events", "allocator"), 1)
    with statistical():
        assert allocated.total == pytest.approx(200 << 20, rel=0.25)
    assert not run.events["inuse"].containing("allocator")
    assert run.events["offcpu"].containing("sleeper").containing("[sleeping]_[k]").total > 150_000


@pytest.mark.sanitized
def test_without_an_iterator_a_runtime_is_read_in_a_pid_namespace_of_our_own():
    inside = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    script = SPINNER.replace("for (;;)", "while (process.cpuUsage().user < 600e3)")
    command = [node("system"), "-e", script]
    run = profile("--", *command, prefix=inside, env=without("one-task-iterators"))
    assert_whole(once_loaded(run.stacks).containing("spin_[j]"), share=0.9, at_least=50)


def test_without_an_iterator_a_process_that_we_may_not_trace_is_named_in_a_warning():
    spinner = start(node("system"), "-e", SPINNER)
    # It has a capability that we lack.
    prefix = ["setpriv", "--bounding-set=-sys_ptrace"]
    profiler = Profiler("-p", spinner.pid, prefix=prefix, env=without("one-task-iterators"))
    run = profiler.wait_for(f"the code of process {spinner.pid} has no names").stop()
    assert "this kernel gives no Java, Node.js or Julia frames" in run.stderr


@pytest.mark.parametrize(("features", "status"), [("", "ok"), ("sleepable-iterators", "limited")])
def test_doctor_says_what_is_missing(features, status):
    report = json.loads(ebpfprof("doctor", "--json", env=without(features)).stdout)
    (check,) = [check for check in report["checks"] if check["name"] == "kernel features"]
    assert report["can_profile"]
    assert (check["status"], check["detail"] == NO_SLEEPERS) == (status, bool(features))


# What CONFIG_UPROBES, CONFIG_CGROUPS, CONFIG_SMP and CONFIG_FAIR_GROUP_SCHED take with them.
OPTIONAL_NAMES = """
    utask uprobe_task return_instance xol_area uprobes_state trace_uprobe uprobe_dispatch_data
    cgroups css_set cgroup cgroup_subsys cgroup_subsys_state on_cpu cfs_rq
"""


def btf_without(names):
    """This kernel's types with those names spelled otherwise, so that libbpf does not find them."""
    btf = Path("/sys/kernel/btf/vmlinux").read_bytes()
    header, _, _, offset = struct.unpack_from("<4I", btf, 4)
    types, strings = btf[: header + offset], btf[header + offset :]
    for name in names:
        assert f"\0{name}\0".encode() in strings
        strings = strings.replace(f"\0{name}\0".encode(), f"\0{name.upper()}\0".encode())
    return types + strings


def with_btf(btf, folder):
    """The prefix of a command that takes this for the kernel's BTF."""
    (folder / "vmlinux").write_bytes(btf)
    script = f'mount --bind {folder} /sys/kernel/btf && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


@pytest.mark.parametrize("features", ["", "rdonly-cast", "loop"])
def test_a_kernel_without_uprobes_or_cgroups_has_the_other_events(features, tmp_path):
    prefix = with_btf(btf_without(OPTIONAL_NAMES.split()), tmp_path)
    command = ["-e", "cpu", "-e", "offcpu", "--", build("matrix/shapes.c"), 100]
    run = profile(*command, prefix=prefix, env=without(features))
    stacks = once_loaded(run.events["cpu"].containing("leaf"))
    assert_whole(stacks, lambda stack: stack.below("main")[:3] == ("main", "plain", "burn"), 1)


MAPLE_NAMES = "mm_mt maple_tree maple_type maple_range_64 maple_arange_64"
BTF_KIND_STRUCT = 4


def add_red_black_tree(raw):
    """Adds a second mm_struct and vm_area_struct with the tree's fields, at made-up offsets."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    for name in ("btf__new", "btf__type_by_id", "btf__raw_data"):
        getattr(libbpf, name).restype = ctypes.c_void_p
    btf = ctypes.c_void_p(libbpf.btf__new(raw, len(raw)))

    def find(name):
        return libbpf.btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT)

    link = libbpf.btf__add_ptr(btf, find(b"vm_area_struct"))
    for name, fields in {
        b"mm_struct": {b"mmap": link, b"mm_rb": find(b"rb_root")},
        b"vm_area_struct": {b"vm_next": link, b"vm_prev": link, b"vm_rb": find(b"rb_node")},
    }.items():
        _, _, size = struct.unpack(
            "3I", ctypes.string_at(libbpf.btf__type_by_id(btf, find(name)), 12)
        )
        assert libbpf.btf__add_struct(btf, name, size) > 0
        for number, (field, kind) in enumerate(fields.items()):
            assert libbpf.btf__add_field(btf, field, kind, 64 * number, 0) == 0
    length = ctypes.c_uint32()
    raw = ctypes.string_at(libbpf.btf__raw_data(btf, ctypes.byref(length)), length.value)
    libbpf.btf__free(btf)
    return raw


def test_rhels_walk_of_a_red_black_tree_verifies_and_a_wrong_layout_is_refused(tmp_path):
    prefix = with_btf(add_red_black_tree(btf_without(MAPLE_NAMES.split())), tmp_path)
    options = ["--log-level", "debug", "-o", tmp_path / "cpu.folded", "--", "true"]
    run = ebpfprof(*options, prefix=prefix, env=without(MIXES["rhel-9.2"]))
    assert run.status == 125
    assert "verifier: locate_memory " in run.stderr
    assert "keeps a process's mappings in a way that ebpfprof cannot read" in run.stderr
