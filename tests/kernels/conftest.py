"""Boots each kernel once, runs scenarios.sh in it, and gives the tests what it recorded."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from guests import KERNELS, Machine, debian
from guests.image import TRIPLETS
from guests.kernels import HOST_ARCHITECTURE
from support import BUILD, WORKLOADS, Run, build, runtime
from support.mixes import MIXES

CORE = {"events", "python", "stress"}
USUAL = CORE | {"shapes", "deep", "container", "refused", "unprivileged", "hotplug", "rare_wait"}
USUAL |= {"memory"}


def all_scenarios(kernel):
    extra = {"locked" if kernel.startswith("5.10") else "mixed"}
    extra |= {"one_hook"} if kernel == "6.12" else set()
    return USUAL | extra | ({"unforeseen"} if kernel.startswith("6.12") else set())


# `make test-kernels` sets the two variables for its longer pass.
SCENARIOS = {name: all_scenarios(name) for name in os.environ.get("KERNELS", "").split()} or {
    "5.10": CORE | {"locked"},
    "6.1": USUAL,
    # Its mix is the only run of the baseline object on arm64.
    "6.1-arm64": USUAL | {"mixed"},
    "6.12-arm64-16k": USUAL,
}
STRESS_SECONDS = int(os.environ.get("STRESS_SECONDS", "4"))

HEADROOM = pytest.StashKey[dict]()


@dataclass
class Guest:
    name: str
    results: Path

    @property
    def walks_sleepers(self):
        return not self.name.startswith("5.10")

    def run(self, scenario, status=0):
        folder = self.results / scenario
        run = Run(*((folder / name).read_text() for name in ("status", "stdout", "stderr")))
        run.status = int(run.status)
        assert run.status == status, run.stderr
        if status == 0:
            run.read_outputs(folder)
        return run


def programs(architecture):
    """What goes into the guest's /opt, by name."""
    native = architecture == HOST_ARCHITECTURE
    flags = [] if native else [f"--sysroot={debian.sysroot(architecture)}"]
    if architecture == "arm64":
        flags.append("-mbranch-protection=standard")

    def compile_c(source, *more):
        return build(f"matrix/{source}", *flags, *more, compiler=f"{TRIPLETS[architecture]}-gcc")

    gopher = BUILD / "workloads" / f"gopher-{architecture}"
    subprocess.run(
        [runtime("go", "go"), "build", "-ldflags=-s", "-o", gopher, WORKLOADS / "matrix/gopher.go"],
        env=os.environ | {"GOARCH": architecture, "CGO_ENABLED": "0"},
        check=True,
    )
    files = {
        "ebpfprof": (BUILD if native else BUILD / architecture) / "ebpfprof",
        "scenarios.sh": Path(__file__).with_name("scenarios.sh"),
        "plain": compile_c("shapes.c"),
        "least_privilege": compile_c("least_privilege.c"),
        "rare_wait": compile_c("../rare_wait.c", "-DSHORT_WAITS=150", "-includeone_cpu.h"),
        "grow": compile_c("../grow.c"),
        "gopher": gopher,
        "shapes.py": WORKLOADS / "matrix/shapes.py",
    }
    for side in ("left", "right"):
        work = f"-DWORK={side}_work"
        files[f"churn_{side}"] = compile_c("churn.c", work)
        files[f"lib{side}.so"] = compile_c("churn.c", work, "-DLIBRARY", "-shared", "-fPIC")
    return files


def add_python(image, architecture):
    """Debian's, with only what it needs to start."""
    root = debian.unpack(
        f"python-{architecture}", debian.host_suite(), architecture, ["python3-minimal"]
    )
    program = (root / "usr/bin/python3").resolve()
    image.add(program, "/usr/bin/python3")
    for file in [
        *root.glob("**/libexpat.so.1"),
        *(root / "usr/lib" / program.name / name for name in ("os.py", "encodings")),
    ]:
        image.add(file, Path("/", file.relative_to(root)))


@pytest.fixture(scope="session", params=SCENARIOS)
def guest(request, tmp_path_factory):
    """A warning from the kernel, or a hang, fails every test of that kernel."""
    kernel = KERNELS[request.param]
    results = tmp_path_factory.mktemp(request.param) / "results"
    with tempfile.TemporaryDirectory(prefix="ebpfprof-guest-") as scratch:
        machine = Machine(kernel, Path(scratch))
        for name, file in programs(kernel.architecture).items():
            machine.image.add(file, f"/opt/{name}")
        add_python(machine.image, kernel.architecture)
        machine.image.place(results).mkdir()
        command = ["/opt/scenarios.sh", str(results), str(STRESS_SECONDS), MIXES["ubuntu-22.04"]]
        command += SCENARIOS[request.param]
        assert machine.run(command, [results], timeout=600 + STRESS_SECONDS) == 0
    return Guest(request.param, results)


def pytest_collection_modifyitems(items):
    """A test of a scenario outside CORE says so, and exists only for the kernels that run it."""

    def has_its_scenario(item):
        kernel = item.callspec.params.get("guest") if hasattr(item, "callspec") else None
        return all(mark.args[0] in SCENARIOS[kernel] for mark in item.iter_markers("scenario"))

    items[:] = filter(has_its_scenario, items)


@pytest.fixture
def headroom(request):
    """Each kernel's verified instructions by program, for the closing report."""
    return request.config.stash.setdefault(HEADROOM, {})


def pytest_terminal_summary(terminalreporter, config):
    kernels = config.stash.get(HEADROOM, {})
    if not kernels:
        return
    terminalreporter.section("verified instructions, of the 1,000,000 allowed")
    terminalreporter.line(" " * 24 + "".join(f"{name:>16}" for name in kernels))
    for program in sorted(set().union(*kernels.values())):
        counts = "".join(f"{kernel.get(program, 0):16,}" for kernel in kernels.values())
        terminalreporter.line(f"{program:24}{counts}")
