"""What `make install` and `make deb` produce, and the Kubernetes manifests."""

import os
import re
import shlex
import subprocess

import kubernetes_validate
import pytest
import yaml

from support import BUILD, CHECKOUT, Profiler, build, ebpfprof, profile, true_calls
from support.expect import (
    assert_called_by,
    assert_complete,
)

MANIFESTS = sorted((CHECKOUT / "tools/deploy/kubernetes").glob("*.yaml"))


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    output_of("make", *arguments, cwd=CHECKOUT, env=environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    staging = tmp_path_factory.mktemp("staging")
    make("install", f"DESTDIR={staging}", "PREFIX=/opt/tools")
    return staging / "opt/tools"


def test_the_installed_program_needs_nothing_from_the_checkout(prefix, tmp_path):
    workload = tmp_path / "plain"
    workload.write_bytes(build("matrix/shapes.c").read_bytes())
    workload.chmod(0o755)
    hide = f'mount -t tmpfs none {shlex.quote(str(CHECKOUT))} && exec "$@"'
    run = profile(
        *("-o", "cpu.html", "--", workload, 200),
        prefix=["unshare", "-m", "sh", "-c", hide, "sh"],
        program=prefix / "bin/ebpfprof",
        cwd=tmp_path,
    )
    assert_complete(run.stacks, graph=true_calls.NATIVE["matrix/shapes.c"])
    assert_called_by(run.stacks, "main", "plain", "burn", "leaf")
    assert "<script" in (tmp_path / "cpu.html").read_text()


def test_the_unit_names_the_prefix_and_not_the_staging_folder(prefix):
    unit = (prefix / "lib/systemd/system/ebpfprof.service").read_text()
    assert "\nExecStart=/opt/tools/bin/ebpfprof " in unit


def test_uninstall_removes_every_file(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    assert (tmp_path / "usr/local/bin/ebpfprof").exists()
    make("uninstall", f"DESTDIR={tmp_path}")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_manual_renders_cleanly_and_has_every_option(prefix):
    command = ["man", "--warnings", "-Eascii", "-l", prefix / "share/man/man1/ebpfprof.1"]
    page = subprocess.run(command, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    options = set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", ebpfprof("--help").stdout, re.M))
    assert "--max-depth" in options
    assert options <= set(re.findall(r"--[\w-]+", page.stdout))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("do", ["doctor"]),
        ("--max", ["--max-depth"]),
        ("-e o", ["offcpu"]),
        ("--split-by pid,t", ["pid,thread"]),
        ("--debug-dir sh", ["share"]),
        ("--user roo", ["root"]),
        ("--frequency 9", []),
    ],
)
def test_bash_completes_options_and_their_values(prefix, typed, offered):
    script = f"""
        . /usr/share/bash-completion/bash_completion
        . share/bash-completion/completions/ebpfprof
        COMP_LINE='ebpfprof {typed}' COMP_POINT=${{#COMP_LINE}} COMP_WORDS=($COMP_LINE)
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _ebpfprof bin/ebpfprof
        echo "${{COMPREPLY[@]}}"
    """
    assert output_of("bash", "-c", script, cwd=prefix).split() == offered


def test_the_images_program_can_take_each_capability_that_the_manual_names():
    """Without root, one that a container is given and the file lacks has no effect."""
    manual = (CHECKOUT / "docs/deployment.md").read_text()
    table = manual.partition("| capability |")[2].partition("\n\n")[0]
    named = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))
    on_file = re.findall(r"\bcap_(\w+)", (CHECKOUT / "Dockerfile").read_text())
    assert "BPF" in named and set(named) == set(map(str.upper, on_file))


def test_the_package_has_its_files_and_names_its_libraries():
    make("deb")
    version = ebpfprof("--version").stdout.split()[1]
    (package,) = BUILD.glob(f"ebpfprof_{version}_*.deb")
    entries = [line.split() for line in output_of("dpkg-deb", "-c", package).splitlines()]
    assert {entry[1] for entry in entries} == {"root/root"}
    assert {entry[5] for entry in entries} >= {
        "./etc/ebpfprof/ebpfprof.conf",
        "./lib/systemd/system/ebpfprof.service",
        "./usr/bin/ebpfprof",
        "./usr/share/bash-completion/completions/ebpfprof",
        "./usr/share/ebpfprof/seccomp.json",
        "./usr/share/man/man1/ebpfprof.1.gz",
    }
    depends = output_of("dpkg-deb", "-f", package, "Depends")
    assert "libbpf" in depends
    assert "libcurl" in depends


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.stem)
def test_a_manifest_fits_the_kubernetes_schema(manifest):
    for resource in yaml.safe_load_all(manifest.read_text()):
        kubernetes_validate.validate(resource, "1.37", strict=True)


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.stem)
def test_a_manifests_arguments_and_capabilities_start_the_profiler(manifest, public_path):
    *_, workload = yaml.safe_load_all(manifest.read_text())
    *_, container = workload["spec"]["template"]["spec"]["containers"]
    added = container["securityContext"]["capabilities"]["add"]
    # As the manifests tell their reader to.
    with open("/proc/sys/kernel/perf_event_paranoid") as paranoid:
        added += ["SYS_ADMIN"] * (int(paranoid.read()) > 2)
    capabilities = ",".join(f"+{name.lower()}" for name in added)
    arguments = " ".join(container["args"]).replace("/var/lib/ebpfprof", str(public_path))
    arguments = arguments.replace("pyroscope.pyroscope", "127.0.0.1")
    make("install", f"PREFIX={public_path}")
    # In a network of its own, the backend is down and the port is free.
    prefix = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    prefix += ["setpriv", "--reuid=65532", "--regid=65532", "--clear-groups"]
    prefix += [f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    Profiler(*arguments.split(), prefix=prefix, program=public_path / "bin/ebpfprof")
    assert (public_path / "spool").is_dir()
