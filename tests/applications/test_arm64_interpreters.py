"""Debian 12's and 13's interpreters on arm64, each system in a chroot in a qemu guest."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from guests import KERNELS, Machine, debian
from support import BUILD, WORKLOADS, ebpfprof, true_calls
from support.expect import assert_true, assert_whole
from support.folded import parse_folded
from support.interpreters import assert_agrees, commonest, own_backtrace, read_samples
from support.runtimes import generated

PACKAGES = ["ruby", "perl", "php-cli", "python3-minimal", "libpython3-stdlib"]
VERSIONS = {"12": {"ruby": "3.1", "php": "8.2"}, "13": {"ruby": "3.3", "php": "8.4"}}
COMMANDS = {
    "perl": "perl /perl/calls.pl",
    "php": "php{php} -n /php/calls.php",
    "python": "python3 /python/calls.py",
    "ruby": "ruby{ruby} --disable-gems /ruby/calls.rb",
}
CASES = [f"{language} {mode}" for language in COMMANDS for mode in ("deep 500", "churn")]
CASES += ["perl mixed", "php mixed", "php fiber", "python methods", "python heirs"]
CASES += ["ruby mixed", "ruby fibers", "ruby ractors"]


def process_name(case):
    return "-".join(case.split()[:2])


@dataclass
class Guest:
    release: str
    results: Path

    def stacks(self, case):
        return parse_folded((self.results / "all.folded").read_text()).of(process_name(case))

    def samples(self, case):
        """Those with interpreted frames: Ruby's timer has none."""
        file, where = self.results / "one.pb.gz", f"process={process_name(case)}"
        run = ebpfprof("report", self.results / "all.pb.gz", "--where", where, "-o", file)
        assert run.status == 0, run.stderr
        return [each for each in read_samples(file) if each.interpreted or each.truncated]

    def backtrace(self, case):
        output = (self.results / f"{process_name(case)}.out").read_text()
        return own_backtrace(SimpleNamespace(stdout=output))


@pytest.fixture(scope="module", params=VERSIONS)
def guest(request, tmp_path_factory):
    release, results = request.param, tmp_path_factory.mktemp("arm64") / "results"
    packages = debian.unpack("interpreters-arm64", debian.SUITES[release], "arm64", PACKAGES)
    program = (BUILD if debian.HOST_ARCHITECTURE == "arm64" else BUILD / "arm64") / "ebpfprof"
    command = ["/record.sh", str(results)]
    for case in CASES:
        language, mode = case.split(maxsplit=1)
        interpreter = COMMANDS[language].format(**VERSIONS[release])
        command.append(f"{process_name(case)} {interpreter} {mode}")
    with tempfile.TemporaryDirectory(prefix="ebpfprof-guest-") as scratch:
        machine = Machine(KERNELS["6.1-arm64"], Path(scratch), cpus=1)
        system = machine.image.place("/system")
        subprocess.run(["cp", "-a", packages, system], check=True)
        for folder in ("dev", "proc"):
            (system / folder).mkdir(exist_ok=True)
        for language in COMMANDS:
            shutil.copytree(WORKLOADS / language, system / language)
        machine.image.add(program, "/ebpfprof")
        machine.image.add(Path(__file__).with_name("arm64_interpreters.sh"), "/record.sh")
        machine.image.place(results).mkdir()
        assert machine.run(command, [results], timeout=600) == 0
    return Guest(release, results)


def assert_agrees_with_backtrace(guest, case):
    samples, callers = guest.samples(case), guest.backtrace(case)
    # PHP's backtrace has the code that started the fiber.
    callers = callers[1:] if case == "php fiber" else callers
    # Ruby's gives its own methods their caller's place.
    for theirs, (_, file, line) in zip(callers, commonest(samples).interpreted, strict=False):
        if file.startswith(("<cfunc>", "<internal:")):
            theirs[1:] = [file, line]
    package = "main::" if case.startswith("perl") else ""
    assert_agrees(samples, callers, [f"{package}spin", f"{package}burn"])


@pytest.mark.parametrize("language", COMMANDS)
def test_recursion_is_exact(guest, language):
    assert_agrees_with_backtrace(guest, f"{language} deep 500")


@pytest.mark.parametrize(
    "case", ["perl mixed", "php mixed", "php fiber", "python methods", "ruby mixed"]
)
def test_functions_files_and_lines_are_those_of_its_own_backtrace(guest, case):
    assert_agrees_with_backtrace(guest, case)


@pytest.mark.parametrize("language", COMMANDS)
def test_a_loop_of_calls_is_whole(guest, language):
    stacks = guest.stacks(f"{language} churn")
    assert_whole(stacks, lambda stack: generated(stack)[1].endswith("churn"), 0.97, 100)


@pytest.mark.parametrize(
    ("mode", "graph"),
    [("churn", true_calls.PYTHON_CHURN), ("heirs", true_calls.PYTHON_HEIRS)],
    ids=["churn", "heirs"],
)
def test_pythons_half_made_frames_never_give_a_wrong_stack(guest, mode, graph):
    assert_true(guest.stacks(f"python {mode}"), graph)


@pytest.mark.parametrize(
    ("mode", "outermost"),
    [("fibers", ["each"]), ("ractors", ["block in shared", "block (2 levels) in shared"])],
    ids=["fibers", "ractors"],
)
def test_rubys_fibers_and_ractors_are_whole(guest, mode, outermost):
    stacks = guest.stacks(f"ruby {mode}").containing("burn_[j]")
    assert {generated(stack)[0] for stack in stacks} == set(outermost)
    assert_whole(stacks)
