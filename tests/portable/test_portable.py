"""`make portable`'s one file, in a Debian 11 system on this machine's kernel."""

import re
import shutil
import subprocess

import pytest

from guests import debian, root
from support import BUILD, build, parse_folded, true_calls
from support.backends import NO_PROXIES, Intake
from support.expect import assert_true, assert_whole, once_loaded

pytestmark = pytest.mark.timeout(900)

PORTABLE = BUILD / "portable/ebpfprof"
GLIBC = {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"}


@pytest.fixture(scope="module")
def system():
    with root.system(debian.SUITES["11"], None) as folder:
        shutil.copy(PORTABLE, folder / "opt")
        shutil.copy(build("matrix/shapes.c", "-static", "-g"), folder / "opt/plain")
        yield folder


def run(system, script):
    """Returns the exit status and all that was written."""
    status = root.run(system, ["sh", "-ec", f"cd /opt; exec >log 2>&1; {script}"], [])
    return status, (system / "opt/log").read_text()


def test_it_links_only_to_glibc_2_31():
    headers = subprocess.check_output(["readelf", "-dVW", PORTABLE], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(lib.*)\]", headers))
    assert "libc.so.6" in needed and needed <= GLIBC
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 31


def test_it_profiles_with_nothing_installed(system):
    status, log = run(system, "./ebpfprof -o cpu.folded -o cpu.html -o cpu.pb.gz -- ./plain 500")
    assert status == 0, log
    stacks = parse_folded((system / "opt/cpu.folded").read_text()).containing("leaf")
    assert_true(stacks, true_calls.NATIVE["matrix/shapes.c"])
    expected = ("main", "plain", "burn", "leaf")
    assert_whole(once_loaded(stacks), lambda stack: stack.below("main")[:4] == expected, 1, 100)
    assert "shapes.c:" in log


def test_it_uploads_once_libcurl_is_installed(system):
    intake = Intake()
    no_proxies = " ".join(f"{name}=" for name in NO_PROXIES)
    upload = f"{no_proxies} ./ebpfprof --upload pyroscope={intake.url} -- ./plain 300"
    status, log = run(system, upload)
    assert status == 125 and "the package libcurl4" in log, log

    install = "apt-get update -q; apt-get install -qy --no-install-recommends libcurl4"
    status, log = run(system, f"{install}; {upload}")
    assert status == 0, log
    intake.until(lambda: intake.samples("pyroscope"))
    assert any("leaf" in str(sample["stack"]) for sample in intake.samples("pyroscope"))
