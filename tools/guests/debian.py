"""Debian's packages, unpacked into a cache and never installed on the host."""

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .errors import GuestError, run_tool

SUITES = {"11": "bullseye", "12": "bookworm", "13": "trixie"}
# A release that is out of support moves to the archive, and its security updates are withdrawn
# first. It is taken without them, from the first mirror that has it.
RETIRED_SUITES = ("bullseye",)
MIRRORS = ("http://deb.debian.org/debian", "http://archive.debian.org/debian")
HOST_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
BOOKWORM_GLIBC = (2, 36)
CHECKOUT = Path(__file__).resolve().parents[2]


def host_suite() -> str:
    """The suite whose libraries can run what the host's compilers, cross ones too, build."""
    glibc = tuple(int(part) for part in platform.libc_ver()[1].split(".")[:2])
    return SUITES["12" if glibc <= BOOKWORM_GLIBC else "13"]


def cache_dir() -> Path:
    default = "/var/cache" if os.geteuid() == 0 else Path.home() / ".cache"
    return Path(os.environ.get("EBPFPROF_DEV_CACHE", Path(default, "ebpfprof-dev")))


def cached(name: str, recipe: Sequence[str], make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills once for each recipe, however many callers race."""
    digest = hashlib.sha256("\0".join(recipe).encode()).hexdigest()[:10]
    folder = cache_dir() / "guests" / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"guest: preparing {folder}", file=sys.stderr)
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def _mmdebstrap(
    root: Path, suite: str, architecture: str, packages: Sequence[str], *options: str
) -> None:
    def fetch(*mirror: str) -> None:
        run_tool(
            "mmdebstrap",
            *options,
            f"--architectures={architecture}",
            f"--include={','.join(packages)}",
            "--aptopt=Acquire::Retries 3",
            suite,
            root,
            *mirror,
        )

    if suite not in RETIRED_SUITES:
        fetch()
        return
    failures = []
    for mirror in MIRRORS:
        try:
            fetch(mirror)
            return
        except GuestError as error:
            failures.append(str(error))
            run_tool("rm", "-rf", "--one-file-system", "--", root)
    raise GuestError("\n".join(failures))


def unpack(name: str, suite: str, architecture: str, packages: Sequence[str]) -> Path:
    """The files of the packages and of all that they depend on. No package's script is run."""

    def make(root: Path) -> None:
        _mmdebstrap(root, suite, architecture, packages, "--variant=extract", "--mode=chrootless")
        _confine_links(root)
        # Since Debian 13 every library is under /usr, but programs still name their loader in /lib.
        for folder in ("lib", "lib64"):
            if (root / "usr" / folder).is_dir() and not os.path.lexists(root / folder):
                (root / folder).symlink_to(f"usr/{folder}")

    return cached(name, [suite, architecture, *packages], make)


def install(name: str, suite: str, architecture: str, packages: Sequence[str]) -> Path:
    """A whole minimal system with these packages. Only root can make one."""

    def make(root: Path) -> None:
        # Syncing each file takes most of dpkg's time, and nothing here has to survive a crash.
        options = ["--variant=essential", "--mode=root", "--dpkgopt=force-unsafe-io"]
        _mmdebstrap(root, suite, architecture, packages, *options)

    return cached(name, [suite, architecture, "installed", *packages], make)


def repository(name: str, suite: str, architecture: str, packages: Sequence[str]) -> Path:
    """An unsigned, flat repository of these packages, for a guest that has no network."""

    def make(folder: Path) -> None:
        root = folder / "root"
        keep = f'--extract-hook=cp "$1"/var/cache/apt/archives/*.deb {shlex.quote(str(folder))}'
        _mmdebstrap(
            root, suite, architecture, packages, "--variant=extract", "--mode=chrootless", keep
        )
        shutil.rmtree(root)
        # apt spells the colon of an epoch as %3a, which a web server would decode.
        for package in list(folder.glob("*%*")):
            package.rename(folder / package.name.replace("%", "_"))
        (folder / "Packages").write_bytes(run_tool("dpkg-scanpackages", ".", cwd=folder))

    return cached(name, [suite, architecture, "repository", *packages], make)


def _confine_links(root: Path) -> None:
    """An absolute link would lead to the host's file of that name."""
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def package_list(name: str) -> list[str]:
    lines = (CHECKOUT / "tools/packages" / f"{name}.txt").read_text().splitlines()
    return [word for line in lines for word in line.partition("#")[0].split()[:1]]


def sysroot(architecture: str) -> Path:
    """The headers and libraries that ebpfprof needs, for another architecture."""
    packages = [*package_list("libraries"), "libstdc++6"]
    return unpack(f"sysroot-{architecture}", host_suite(), architecture, packages)
