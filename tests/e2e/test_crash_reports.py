"""The profiler's report of its own crash."""

import os
import re
import resource
import shutil
import signal
import subprocess

import pytest

from support import BUILD, CHECKOUT, Process
from support.backends import HANG, NO_PROXIES, Driver, Gateway, Intake

DRIVER = BUILD / "drivers/crash"
SOURCE = (CHECKOUT / "tests/drivers/crash.c").read_text().splitlines()


def limit():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    resource.setrlimit(resource.RLIMIT_STACK, (2**23, 2**23))


def crash(*arguments, program=(DRIVER,)):
    process = Process(*program, *arguments, env=NO_PROXIES, preexec_fn=limit)
    return process.wait(), process.stderr


def stacks_in(log):
    """Each thread's functions, innermost first, by its name and by "crashed"."""
    stacks = {}
    for name, crashed, text in re.findall(
        r"thread \d+ \((.*)\)(, crashed)?:\n((?:.*  #.*\n)+)", log
    ):
        stacks[name] = [name.split(".")[0] for name in re.findall(r"#\d+ +(\S+)", text)]
        if crashed:
            stacks["crashed"] = stacks[name]
    return stacks


@pytest.mark.parametrize(
    ("way", "number"),
    [
        ("write_nowhere", signal.SIGSEGV),
        ("call_nothing", signal.SIGSEGV),
        ("free_twice", signal.SIGABRT),
        ("trap", signal.SIGILL if os.uname().machine == "x86_64" else signal.SIGTRAP),
        ("read_past_end", signal.SIGBUS),
        ("use_all_descriptors", signal.SIGSEGV),
    ],
)
@pytest.mark.parametrize("where", ["", "thread:"])
def test_it_logs_every_threads_stack_and_dies_by_the_same_signal(way, number, where):
    status, log = crash(where + way)
    stacks = stacks_in(log)
    assert status == -number
    assert f"version 1.2.3 crashed with {number.name}" in log
    assert stacks["crashed"] is stacks["worker" if where else "crash"]
    assert [name for name in stacks["crashed"] if name in (way, "crash_as_asked")] == [
        way,
        "crash_as_asked",
    ]
    assert "main" in stacks["crash"]
    assert "wait_forever" in stacks["sleeper"]
    assert "read_clock_forever" in stacks["spinner"]
    assert "  ...\n" not in log


def test_the_faulting_line_and_address_are_named():
    _, log = crash("write_nowhere")
    assert "at address 0x10." in log
    line = int(re.search(r"#0 +write_nowhere at .*crash.c:(\d+)", log)[1])
    assert SOURCE[line - 1].strip() == "*nowhere = 1;"
    notes = subprocess.run(["readelf", "-n", DRIVER], capture_output=True, text=True).stdout
    assert re.search(r"Build ID: (\w+)", notes)[1] in log


@pytest.mark.parametrize("where", ["", "thread:"])
def test_it_survives_a_stack_overflow(where):
    status, log = crash(where + "recurse")
    assert status == -signal.SIGSEGV
    assert stacks_in(log)["crashed"] == ["recurse"] * 100


def test_it_works_for_an_ordinary_user_with_file_capabilities(public_path):
    program = shutil.copy(DRIVER, public_path)
    subprocess.run(["setcap", "cap_bpf,cap_perfmon+ep", program], check=True)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    status, log = crash("write_nowhere", program=[*nobody, program])
    assert status == -signal.SIGSEGV
    assert "wait_forever" in stacks_in(log)["sleeper"]
    assert "main" in stacks_in(log)["crashed"]


@pytest.mark.parametrize("proc", [["--mount-proc"], []])
def test_the_first_process_of_a_container_reports_and_ends(proc):
    status, log = crash("free_twice", program=["unshare", "--pid", "--fork", *proc, DRIVER])
    assert status == 128 + signal.SIGABRT
    assert "free_twice" in stacks_in(log)["crashed"]
    assert "wait_forever" in stacks_in(log)["sleeper"]


def test_a_program_that_was_replaced_by_an_upgrade_still_has_its_names(tmp_path):
    program = shutil.copy(DRIVER, tmp_path)
    script = 'exec 3<"$0" && rm "$0" && echo other >"$0" && exec /proc/self/fd/3 write_nowhere'
    _, log = crash(program=["sh", "-c", script, program])
    assert stacks_in(log)["crashed"][:2] == ["write_nowhere", "crash_as_asked"]


def test_datadog_and_otlp_get_the_report(tmp_path):
    intake = Intake()
    crash(
        "write_nowhere", tmp_path, *(f"{k}={intake.url}" for k in ("pyroscope", "datadog", "otlp"))
    )
    (report,) = intake.settle().crashes("datadog")
    assert report["error"]["stack"]["frames"][0]["function"] == "write_nowhere"
    assert {"sleeper", "spinner", "otlp"} < {
        thread["name"] for thread in report["error"]["threads"]
    }
    assert report["sig_info"] == {
        "si_addr": "0x10",
        "si_code": 1,
        "si_code_human_readable": "SEGV_MAPERR",
        "si_signo": 11,
        "si_signo_human_readable": "SIGSEGV",
    }
    (record,) = intake.crashes("otlp")
    assert (record["severity"], record["resource"]["service.name"]) == ("Fatal", "ebpfprof")
    assert record["attributes"]["exception.type"] == "SIGSEGV"
    assert "wait_forever" in stacks_in(record["attributes"]["exception.stacktrace"])["sleeper"]
    assert intake.records("pyroscope") == []


def test_with_the_backend_hanging_it_still_dies_and_the_next_run_delivers(tmp_path):
    intake = Intake()
    with Gateway(intake, lambda request: HANG).listen() as gateway:
        status, _ = crash("write_nowhere", tmp_path, f"otlp={gateway.url}")
        assert status == -signal.SIGSEGV
        gateway.respond = lambda request: None
        Driver(f"otlp={gateway.url}", spool_dir=tmp_path).finish()
    assert len(intake.settle().crashes("otlp")) == 1
