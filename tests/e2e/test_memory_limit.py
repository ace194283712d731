"""--memory-limit bounds the whole process. Each run is in a cgroup that has no more than that."""

import functools
import re

import pytest
import yaml

from support import CHECKOUT, Process, build, profile
from support.backends import KINDS, NO_PROXIES, Intake
from support.call_graph import CallGraph
from support.chance import statistical
from support.expect import assert_enough, assert_true
from support.memory_cgroup import MIB, within

DEPLOY = CHECKOUT / "tools/deploy"
RAISED = re.compile(r"is raised to (\d+) MiB")
ALLOC = "-e", "alloc"


@functools.cache
def least_limit(*options):
    run = profile("--memory-limit=1M", *options, "--", "true", env=NO_PROXIES)
    (raised,) = RAISED.findall(run.stderr)
    assert run.stats["memory_limit_bytes"] == int(raised) * MIB
    return int(raised) * MIB


def confined(limit, options, *command):
    with within(limit) as cgroup:
        arguments = f"--memory-limit={limit}", *options, "--", *cgroup.outside, *command
        run = profile(*arguments, prefix=cgroup.prefix, env=NO_PROXIES)
    assert not RAISED.search(run.stderr)
    assert 0 < run.stats["memory_bytes"] <= limit
    return run


def test_the_least_limit_follows_what_the_run_needs():
    assert least_limit() < least_limit(*ALLOC, "--inuse") < 48 * MIB


@pytest.mark.parametrize("event", ["offcpu", "rss"])
def test_the_least_limit_of_an_event_alone_lets_its_programs_load(event):
    assert confined(least_limit("-e", event), ["-e", event], "true").status == 0


def test_the_least_limit_holds_endless_stacks_of_every_event_in_every_format(tmp_path):
    events = "-e", "cpu,offcpu,alloc", "--inuse"
    files = [f"-o{tmp_path}/{name}" for name in ("all.html", "all.pb.gz", "{event}.svg")]
    command = build("many_stacks.c"), "allocate", 2, 5000
    run = confined(least_limit(*events), [*events, *files], *command)

    assert run.stats["stacks_coarsened"] > 0
    stacks = run.events["alloc"]
    assert 20_000 - run.stats["lost"] <= stacks.total // MIB <= 20_002

    assert "% complete" not in run.stderr
    assert f"stacks were cut {run.stats['stacks_coarsened']:,} times" in run.stderr
    said = re.search(r"([\d.]+)%  of the alloc profile is complete", run.stderr)[1]
    assert float(said) == pytest.approx(100 * stacks.share(lambda s: not s.truncated), abs=0.11)


def test_more_names_than_fit_leave_the_total_and_only_true_names(tmp_path):
    options = *ALLOC, f"-o{tmp_path}/all.pb.gz"
    run = confined(least_limit(*ALLOC), options, build("many_names.c"))

    assert run.stacks.total // MIB == pytest.approx(30_000 - run.stats["lost"], abs=2)
    assert "memory-limit" in {stack.truncated for stack in run.stacks}
    callers = {name for s in run.stacks for name in s.user if name.startswith("caller_long_")}
    graph = {"main": " ".join([*callers, "..."]), "allocate": "..."}
    graph |= dict.fromkeys(callers, "allocate")
    assert_true(run.stacks.containing("allocate"), CallGraph("main", graph))
    assert len(callers) > 100


def test_an_agent_with_every_backend_uploads_early_and_all_the_time_arrives(tmp_path):
    intake = Intake()
    uploads = [f"--upload={kind}={intake.url}" for kind in KINDS]
    options = *uploads, "--interval=10m", f"--spool-dir={tmp_path}", "-e", "offcpu"
    limit = least_limit(*options) + 8 * MIB
    assert limit <= 64 * MIB
    run = confined(limit, options, build("many_stacks.c"), "nap", 2, 1000)

    assert run.stats["early_uploads"] > 0
    totals = intake.settle().totals(
        "otlp", lambda sample: "join" in "".join(sample["stack"]), "off_cpu/nanoseconds"
    )
    with statistical():
        assert totals[False] / 1000 == pytest.approx(int(run.stdout), rel=0.1)


def test_a_table_that_there_is_no_room_to_compile_is_marked():
    twice = "sh", "-c", '"$0" && sleep 1 && "$0"'
    run = confined(least_limit(), [], *twice, build("hard/many_rows.c"))

    ours = run.stacks.where(lambda stack: "many_rows" in stack.user)
    assert_enough(ours, 10)
    assert {stack.truncated for stack in ours} - {"table-pending"} == {"memory-limit"}


def test_the_least_limit_of_an_agent_has_room_for_the_tables_of_node(tmp_path):
    options = f"--upload=pyroscope={Intake().url}", f"--spool-dir={tmp_path}"
    limit = least_limit(*options)
    node = Process("node", "-e", "console.log('ready'); for (;;);").wait_for("ready")
    with within(limit) as cgroup:
        arguments = f"--memory-limit={limit}", *options, "-F", 499, "-d", "1s", "-p", node.pid
        run = profile(*arguments, prefix=cgroup.prefix, env=NO_PROXIES)

    assert run.stats["complete"] > 0
    assert "truncated.memory-limit" not in run.stderr


def mebibytes(text):
    return int(re.fullmatch(r"(\d+)Mi?", text)[1])


def own_limit(arguments):
    given = re.search(r"^[^#\n]*memory-limit *[= ] *(\w+)", arguments, re.MULTILINE)
    return mebibytes(given[1]) if given else 256


@pytest.mark.parametrize("name", ["daemonset", "sidecar"])
def test_a_manifest_leaves_as_much_again_for_cached_files(name):
    *_, workload = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    container = workload["spec"]["template"]["spec"]["containers"][-1]
    limit = mebibytes(container["resources"]["limits"]["memory"])
    assert limit >= 2 * own_limit("\n".join(container["args"]))


def test_the_unit_leaves_as_much_again_for_cached_files():
    unit = (DEPLOY / "ebpfprof.service").read_text()
    limit = mebibytes(re.search(r"^MemoryMax=(.*)", unit, re.MULTILINE)[1])
    assert limit >= 2 * own_limit(unit + (DEPLOY / "ebpfprof.conf").read_text())
