"""The kernels that can be booted, and what each needs before it can mount its disk."""

import lzma
import os
import shutil
import struct
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .debian import HOST_ARCHITECTURE
from .errors import GuestError, run_tool

# Whatever the host runs, this has 6.1, 6.12 and the busybox of every guest.
SUITE = debian.SUITES["12"]
INIT = Path(__file__).with_name("init")
# In the order of their dependencies. One that has no file is built into that kernel.
MODULES = (
    "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk "
    "virtio_console crc16 crc32c_generic mbcache jbd2 ext4 overlay"
)


@dataclass(frozen=True)
class PackagedKernel:
    architecture: str
    package: str
    # Matches the file in /boot, among those of the other packages.
    pattern: str
    suite: str = SUITE

    def boot_files(self) -> Path:
        """A folder with `kernel`, `initrd` and `busybox`."""
        name = self.package if self.suite == SUITE else f"{self.package}-{self.suite}"
        return debian.cached(name, [MODULES, INIT.read_text()], self._prepare)

    def modules(self) -> Path:
        """The folder of all its modules, which is named after its release."""
        (folder,) = _unpack_kernels(self.architecture, self.suite).glob(
            f"lib/modules/{self.pattern}"
        )
        return folder

    def _prepare(self, folder: Path) -> None:
        root = _unpack_kernels(self.architecture, self.suite)
        (image,) = root.glob(f"boot/vmlinuz-{self.pattern}")
        content = image.read_bytes()
        is_bzimage = content[0x202:0x206] == b"HdrS"
        (folder / "kernel").write_bytes(_vmlinux(content) if is_bzimage else content)
        _write_initrd(folder, _busybox(self.architecture), self.modules().rglob("*.ko*"))


@dataclass(frozen=True)
class CompiledArm64Kernel:
    """Debian's source with a configuration that Debian does not ship. It takes minutes, once."""

    package: str
    config: Path
    architecture: str = "arm64"

    def boot_files(self) -> Path:
        recipe = [self.package, self.config.read_text(), INIT.read_text()]
        return debian.cached(self.config.stem, recipe, self._prepare)

    def _prepare(self, folder: Path) -> None:
        root = debian.unpack(self.package, SUITE, HOST_ARCHITECTURE, [self.package])
        run_tool("tar", "-xf", root / f"usr/src/{self.package}.tar.xz", cwd=folder)
        source = folder / self.package
        make = ["make", f"-j{os.cpu_count()}", "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"]
        # A make that started us must not pass its own variables on.
        make = ["env", "-u", "MAKEFLAGS", *make]
        run_tool(*make, f"KCONFIG_ALLCONFIG={self.config}", "allnoconfig", cwd=source)
        run_tool(*make, "Image", cwd=source)
        shutil.copy(source / "arch/arm64/boot/Image", folder / "kernel")
        shutil.rmtree(source)
        _write_initrd(folder, _busybox(self.architecture), [])


Kernel = PackagedKernel | CompiledArm64Kernel

PACKAGED_KERNELS = {
    "6.1": PackagedKernel("amd64", "linux-image-cloud-amd64", "6.1.*-cloud-amd64"),
    "6.12": PackagedKernel("amd64", "linux-image-6.12-cloud-amd64", "6.12.*-cloud-amd64"),
    "6.1-arm64": PackagedKernel("arm64", "linux-image-cloud-arm64", "6.1.*-cloud-arm64"),
    "6.12-arm64-16k": PackagedKernel("arm64", "linux-image-6.12-arm64-16k", "6.12.*-arm64-16k"),
    "5.10": PackagedKernel("amd64", "linux-image-cloud-amd64", "5.10.*", debian.SUITES["11"]),
    "5.10-arm64": PackagedKernel("arm64", "linux-image-cloud-arm64", "5.10.*", debian.SUITES["11"]),
}
KERNELS: dict[str, Kernel] = {
    **PACKAGED_KERNELS,
    "6.12-arm64-64k": CompiledArm64Kernel("linux-source-6.12", INIT.with_name("arm64-64k.config")),
}


def _unpack_kernels(architecture: str, suite: str) -> Path:
    packages = ["busybox-static"] if suite == SUITE else []
    for kernel in PACKAGED_KERNELS.values():
        if (kernel.architecture, kernel.suite) == (architecture, suite):
            packages.append(kernel.package)
    return debian.unpack(f"kernels-{architecture}", suite, architecture, packages)


def _busybox(architecture: str) -> Path:
    return _unpack_kernels(architecture, SUITE) / "bin/busybox"


def _vmlinux(bzimage: bytes) -> bytes:
    """qemu boots the ELF file directly, which saves emulating its decompression."""
    offset, length = struct.unpack_from("<II", bzimage, 0x248)
    start = (bzimage[0x1F1] + 1) * 512 + offset
    # The payload ends with its uncompressed size.
    payload = bzimage[start : start + length - 4]
    tool = {b"\x02\x21": "lz4", b"\x28\xb5": "zstd", b"\xfd\x37": "xz"}[payload[:2]]
    elf = subprocess.run([tool, "-dc"], input=payload, capture_output=True, check=False).stdout
    if not elf.startswith(b"\x7fELF"):
        raise GuestError(f"{tool} cannot decompress the kernel")
    return elf


def _write_initrd(folder: Path, busybox: Path, modules: Iterable[Path]) -> None:
    tree = folder / "initrd.d"
    (tree / "modules").mkdir(parents=True)
    shutil.copy(busybox, folder)
    shutil.copy(busybox, tree)
    shutil.copy(INIT, tree)
    files = {file.name.partition(".")[0]: file for file in modules}
    for order, name in enumerate(MODULES.split()):
        if file := files.get(name):
            content = file.read_bytes()
            content = lzma.decompress(content) if file.suffix == ".xz" else content
            (tree / "modules" / f"{order:02}-{name}.ko").write_bytes(content)
    names = "\n".join(str(file.relative_to(tree)) for file in sorted(tree.rglob("*")))
    archive = run_tool("cpio", "-o", "-Hnewc", "-R0:0", stdin=names.encode(), cwd=tree)
    (folder / "initrd").write_bytes(archive)
    shutil.rmtree(tree)
