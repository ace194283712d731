"""The sysroot of `make portable`: Debian 11's glibc, and Debian 12's other libraries as archives.

Debian 11's own libbpf and libdw are too old. An archive names no versions of glibc's symbols, so
it links against an older glibc that has them all.
"""

import hashlib
import re
import shutil
import urllib.request
from pathlib import Path

from . import debian
from .errors import GuestError, run_tool
from .image import TRIPLETS

ARCHIVES = "bpf dw elf iberty protobuf-c deflate z lzma zstd jansson cap md bz2"
# These come with Debian 11's glibc too, but describe the kernel, and we use the newer ones.
KERNEL_HEADERS = ("linux", "asm", "asm-generic")
KERNEL_CONSTANTS = ("bits/syscall.h", "bits/mman-linux.h")
# Debian ships no archive of Zydis, so it is compiled from the source of Debian 12's package.
ZYDIS = "pool/main/z/zydis/zydis_4.0.0.orig.tar.gz"
ZYDIS_SHA256 = "e990107f80c62afc1deb51de230023a1098db801b8ea6bf483e296d45459e234"


def sysroot(architecture: str) -> Path:
    packages = [*debian.package_list("libraries"), "libbz2-dev"]
    triplet = TRIPLETS[architecture]

    def make(root: Path) -> None:
        old = debian.unpack("glibc", debian.SUITES["11"], architecture, ["libc6-dev"])
        new = debian.unpack("archives", debian.SUITES["12"], architecture, packages)
        run_tool("cp", "-aT", old, root)
        shutil.rmtree(root / "usr/include")
        shutil.copytree(new / "usr/include", root / "usr/include", ignore_dangling_symlinks=True)
        shutil.copytree(
            old / "usr/include",
            root / "usr/include",
            ignore=shutil.ignore_patterns(*KERNEL_HEADERS),
            dirs_exist_ok=True,
        )
        for name in KERNEL_CONSTANTS:
            header = Path("usr/include", triplet, name)
            shutil.copy(new / header, root / header)
        for name in ARCHIVES.split():
            shutil.copy(next(new.glob(f"**/lib{name}.a")), root / "usr/lib" / triplet)
        _rename_libbpfs_hashmap(root / "usr/lib" / triplet / "libbpf.a", triplet)
        _compile_zydis(root, triplet)

    recipe = [*packages, *KERNEL_CONSTANTS, ARCHIVES, ZYDIS_SHA256]
    return debian.cached(f"portable-{architecture}", recipe, make)


def _rename_libbpfs_hashmap(archive: Path, triplet: str) -> None:
    """Its functions have the names of ours, and only the shared library hides them."""
    names = set(re.findall(r"\bhashmap_\w+", run_tool(f"{triplet}-nm", "-g", archive).decode()))
    options = (f"--redefine-sym={name}=libbpf_{name}" for name in names)
    run_tool(f"{triplet}-objcopy", *options, archive)


def _download(path: str, sha256: str) -> bytes:
    failures = []
    for mirror in debian.MIRRORS:
        try:
            with urllib.request.urlopen(f"{mirror}/{path}", timeout=60) as response:
                content: bytes = response.read()
        except OSError as error:
            failures.append(f"{mirror}: {error}")
            continue
        if hashlib.sha256(content).hexdigest() == sha256:
            return content
        failures.append(f"{mirror}: its checksum is wrong")
    raise GuestError(f"cannot download {path}:\n" + "\n".join(failures))


def _compile_zydis(root: Path, triplet: str) -> None:
    source = root / "zydis"
    source.mkdir()
    run_tool("tar", "-xz", "--strip-components=1", stdin=_download(ZYDIS, ZYDIS_SHA256), cwd=source)
    flags = [f"--sysroot={root}", "-O2", "-fPIE", "-DNDEBUG", "-Iinclude", "-Isrc"]
    run_tool(f"{triplet}-gcc", *flags, "-c", *sorted(source.glob("src/*.c")), cwd=source)
    archive = root / "usr/lib" / triplet / "libZydis.a"
    run_tool(f"{triplet}-ar", "rcs", archive, *sorted(source.glob("*.o")))
    shutil.rmtree(source)
