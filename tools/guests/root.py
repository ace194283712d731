"""A Debian system in a folder, entered on the host's kernel. See `tools/debian-root`."""

import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import debian
from .errors import GuestError, run_tool

ENTER = Path(__file__).with_name("enter")
SOURCES = "src"
# What the README asks of a machine, and what any real one has.
PACKAGES = ("apt", "make", "mount", "ca-certificates")
# The system reaches its packages as the host does.
NETWORK_FILES = ("etc/hosts", "etc/resolv.conf", "etc/ssl/certs/ca-certificates.crt")
LOCAL_CERTIFICATES = "usr/local/share/ca-certificates"
PASSED_ON = re.compile(r"TERM|(?i:(https?|no)_proxy)")
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
    # Tells the tests that they need no root inside this one.
    "EBPFPROF_DEV_IN_ROOT": "1",
}


@contextlib.contextmanager
def system(suite: str, kept_as: str | None) -> Iterator[Path]:
    """A system for the caller alone: a fresh one, or the one that was kept under that name."""
    if os.geteuid() != 0:
        raise GuestError("only root can make and enter a system: run this with sudo")
    pristine = debian.install("minimal", suite, debian.HOST_ARCHITECTURE, PACKAGES)

    def copy(folder: Path) -> None:
        run_tool("cp", "-aT", "--reflink=auto", pristine, folder)

    if kept_as is None:
        with tempfile.TemporaryDirectory(prefix=f"{suite}-", dir=pristine.parent) as scratch:
            copy(Path(scratch))
            yield Path(scratch)
        return
    folder = debian.cached(f"{suite}-{kept_as}", [pristine.name], copy)
    with Path(f"{folder}.in-use").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise GuestError(f"{folder} is in use: wait, or give --keep another name") from None
        yield folder


def copy_checkout(copy: Path) -> None:
    """Brings `copy` up to date. It has a build folder of its own, which stays."""
    copy.mkdir(exist_ok=True)
    run_tool("rm", "-rf", "--", *(old for old in copy.iterdir() if old.name != "build"))
    left_out = ("build", ".git", "ebpfprof.html")
    sources = (path for path in debian.CHECKOUT.iterdir() if path.name not in left_out)
    run_tool("cp", "-dR", "--preserve=mode,timestamps", *sources, copy)


def _copy_network_settings(folder: Path) -> None:
    for name in NETWORK_FILES:
        if Path("/", name).exists():
            (folder / name).unlink(missing_ok=True)
            shutil.copy(Path("/", name), folder / name)
    if Path("/", LOCAL_CERTIFICATES).is_dir():
        shutil.copytree(f"/{LOCAL_CERTIFICATES}", folder / LOCAL_CERTIFICATES, dirs_exist_ok=True)


def run(folder: Path, command: Sequence[str], results: Sequence[Path]) -> int:
    """Returns the command's exit status. If it is 0, `results` are copied to the current folder."""
    copy_checkout(folder / SOURCES)
    _copy_network_settings(folder)
    inherited = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
    # The mounts are in a namespace of their own, so they end with its last process.
    unshare = ["unshare", "--mount", "--propagation=private"]
    status = subprocess.call(
        [*unshare, ENTER, folder, f"/{SOURCES}", *command], env=inherited | ENVIRONMENT
    )
    for result in results if status == 0 else ():
        shutil.copy(folder / SOURCES / result, result.name)
    return status if status >= 0 else 128 - status
