"""The kernels that can be booted, and what each needs before it can mount its disk."""

import lzma
import platform
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .errors import GuestError, run_tool

HOST_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
INIT = Path(__file__).with_name("init")
# In the order of their dependencies. One that has no file is built into that kernel.
MODULES = (
    "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk "
    "virtio_console crc16 crc32c_generic mbcache jbd2 ext4 overlay"
)


@dataclass(frozen=True)
class Kernel:
    architecture: str
    package: str
    # Matches the file in /boot, among those of the other packages.
    pattern: str

    def boot_files(self) -> Path:
        """A folder with `kernel`, `initrd` and `busybox`."""
        return debian.cached(self.package, [MODULES, INIT.read_text()], self._prepare)

    def _prepare(self, folder: Path) -> None:
        packages = [k.package for k in KERNELS.values() if k.architecture == self.architecture]
        root = debian.unpack(
            f"kernels-{self.architecture}", self.architecture, ["busybox-static", *packages]
        )
        (image,) = root.glob(f"boot/vmlinuz-{self.pattern}")
        content = image.read_bytes()
        (folder / "kernel").write_bytes(
            _vmlinux(content) if content[514:518] == b"HdrS" else content
        )
        shutil.copy(root / "bin/busybox", folder)
        _write_initrd(folder, root / "lib/modules" / image.name.removeprefix("vmlinuz-"))


KERNELS = {
    "6.1": Kernel("amd64", "linux-image-cloud-amd64", "6.1.*-cloud-amd64"),
    "6.12": Kernel("amd64", "linux-image-6.12-cloud-amd64", "6.12.*-cloud-amd64"),
}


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


def _write_initrd(folder: Path, modules: Path) -> None:
    tree = folder / "initrd.d"
    (tree / "modules").mkdir(parents=True)
    shutil.copy(folder / "busybox", tree)
    shutil.copy(INIT, tree)
    files = {file.name.partition(".")[0]: file for file in modules.rglob("*.ko*")}
    for order, name in enumerate(MODULES.split()):
        if file := files.get(name):
            content = file.read_bytes()
            content = lzma.decompress(content) if file.suffix == ".xz" else content
            (tree / "modules" / f"{order:02}-{name}.ko").write_bytes(content)
    names = "\n".join(str(file.relative_to(tree)) for file in sorted(tree.rglob("*")))
    archive = run_tool("cpio", "-o", "-Hnewc", "-R0:0", stdin=names.encode(), cwd=tree)
    (folder / "initrd").write_bytes(archive)
    shutil.rmtree(tree)
