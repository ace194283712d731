"""Builds the programs in tests/workloads/go."""

import functools
import os
import subprocess

from .paths import BUILD, WORKLOADS, runtime


def go_command():
    """$GO names another release's, as `make test-go-releases` does."""
    return os.environ.get("GO") or runtime("go", "go")


def go_environment(**more):
    kept = {name: value for name, value in os.environ.items() if name != "GOROOT"}
    fixed = {"GOTOOLCHAIN": "local", "GOPROXY": "off", "GOENV": "off", "GOFLAGS": "", "CC": "gcc"}
    # Under sudo, git refuses the checkout of another user. Old releases do not know the flag.
    if "GO" not in os.environ:
        fixed["GOFLAGS"] = "-buildvcs=false"
    return kept | fixed | more


@functools.cache
def build_go(package, *flags, arch=""):
    """Returns the program's path, whose last part is `package`."""
    go = go_command()
    program = BUILD / "workloads/go" / "_".join([arch, *flags]).replace(" ", "") / package
    needs_c = package == "cgo" or any("external" in flag for flag in flags)
    done = subprocess.run(
        [go, "build", *flags, "-o", program, f"./{package}"],
        cwd=WORKLOADS / "go",
        env=go_environment(CGO_ENABLED=str(int(needs_c)), GOARCH=arch),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return program
