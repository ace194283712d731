"""Boots one guest, runs one command in it, and judges the kernel's log."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from . import debian
from .debian import HOST_ARCHITECTURE
from .errors import GuestError
from .image import Image
from .kernels import Kernel

SUPERVISE = "/.guest/supervise"
SUPERVISOR_UNIT = f"[Unit]\nWants=basic.target\n[Service]\nExecStart={SUPERVISE}\n"
STATUS = ".guest/status"
RESULTS_BYTES = 1 << 30
# What `supervise` writes to the console before it starts the command.
BOOTED = "guest: booted"
USUAL_BOOT_SECONDS = 60
COMPLAINT = re.compile(
    r"WARNING: (CPU|at|possible)|BUG[: ]|Oops|Kernel panic|general protection fault,|"
    r"Unable to handle kernel|detected stall|blocked for more than"
)
# The options after `panic` only skip slow work at boot.
COMMAND_LINE = (
    "loglevel=5 panic=-1 cryptomgr.notests no_timer_check tsc=reliable mitigations=off "
    "init_on_alloc=0 rodata=off audit=0 "
    "initcall_blacklist=init_kprobe_trace,tracer_init_tracefs,trace_eval_init,"
    "ftrace_check_for_weak_functions,slab_sysfs_init,crypto_kdf108_init,init_ima"
)


@dataclass(frozen=True)
class Board:
    qemu: str
    machine: str
    emulated_cpu: str
    console: str


BOARDS = {
    # With more address bits than the kernel uses, it warns of reads that are not canonical.
    "amd64": Board("qemu-system-x86_64", "pc", "Nehalem,+la57", "ttyS0"),
    # Emulating the architected algorithm for pointer authentication is many times slower.
    "arm64": Board("qemu-system-aarch64", "virt", "max,pauth-impdef=on,sve=off", "ttyAMA0"),
}


def _has_kvm(architecture: str) -> bool:
    """Some virtual machines have a /dev/kvm that their processor cannot back."""
    if architecture != HOST_ARCHITECTURE or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return architecture == "arm64" or bool(flags & {"vmx", "svm"})


def _relay(descriptor: int, sink: BinaryIO) -> None:
    with open(descriptor, "rb", buffering=0) as source:
        while chunk := source.read(65536):
            sink.write(chunk)
            sink.flush()


class Machine:
    """A guest whose files are in the empty folder `scratch`. Fill `image`, then `run`."""

    def __init__(self, kernel: Kernel, scratch: Path, cpus: int = 2, memory: str = "1G") -> None:
        self.image = Image(scratch / "root", kernel.architecture)
        self.console = scratch / "console.log"
        self._init = SUPERVISE
        self._kernel = kernel
        self._scratch = scratch
        self._size = ["-smp", str(cpus), "-m", memory]

    def use_systemd(self, packages: Sequence[str]) -> None:
        """Makes the guest a Debian system, with the command as a unit. Call it first."""
        suite, architecture = debian.host_suite(), self._kernel.architecture
        system = debian.install("systemd", suite, architecture, ["systemd", *packages])
        self.image.start_from(system)
        self.image.write("/etc/systemd/system/guest.service", SUPERVISOR_UNIT)
        # By default /tmp is emptied at boot, and our files may be there.
        self.image.write("/etc/tmpfiles.d/tmp.conf", "")
        self._init = "/lib/systemd/systemd systemd.unit=guest.service systemd.show_status=0"

    def run(self, command: Sequence[str], results: Sequence[Path], timeout: float) -> int:
        """Returns the command's exit status. `results` are copied out to the same paths."""
        paths = [Path(os.path.abspath(result)) for result in results]
        self._add_supervisor(command, paths)
        # systemd takes minutes to reach the command.
        finished = self._boot(timeout, USUAL_BOOT_SECONDS if self._init == SUPERVISE else timeout)
        if not finished and not self._has_booted():
            # Under emulation a kernel now and then hangs as it boots, before anything of ours runs.
            print("The guest did not boot, and is started again.", file=sys.stderr)
            finished = self._boot(timeout, timeout)
        if COMPLAINT.search(self.console.read_text(errors="replace")):
            raise self._failure("the guest's kernel complained")
        if not finished:
            raise self._failure(f"the guest was still running after {timeout:g} s")
        return self._copy_out(paths)

    def _failure(self, what: str) -> GuestError:
        log = self.console.read_text(errors="replace")
        complaint = COMPLAINT.search(log)
        start = max(0, complaint.start() - 500 if complaint else len(log) - 4000)
        return GuestError(f"{what}. Its console:\n{log[start : start + 8000]}")

    def _add_supervisor(self, command: Sequence[str], results: Sequence[Path]) -> None:
        image = self.image
        image.add(self._kernel.boot_files() / "busybox", "/.guest/bin/busybox")
        image.place("/.guest/bin/sh").symlink_to("busybox")
        if not image.place("/bin/sh").exists():
            image.place("/bin/sh").symlink_to("../../.guest/bin/busybox")
        image.add(Path(__file__).with_name("supervise"), SUPERVISE)
        for folder in (Path.cwd(), *(result.parent for result in results)):
            image.place(folder).mkdir(exist_ok=True)
        script = f"cd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(command)}"
        image.write(
            "/.guest/command", f"#!/.guest/bin/sh\necho $$ >/.guest/group\n{script}\n", 0o755
        )
        image.write("/.guest/results", "".join(f"{path}\0" for path in (f"/{STATUS}", *results)))

    def _qemu_command(self, ports: Sequence[int]) -> list[str]:
        board = BOARDS[self._kernel.architecture]
        files = self._kernel.boot_files()
        if not shutil.which(board.qemu):
            raise GuestError(f"{board.qemu} is missing: run tools/install-dependencies test")
        if _has_kvm(self._kernel.architecture):
            processor = ["-accel", "kvm", "-cpu", "host"]
        else:
            processor = ["-accel", "tcg,thread=multi", "-cpu", board.emulated_cpu]
        command = [board.qemu, "-machine", board.machine, *processor, *self._size]
        command += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        command += ["-kernel", str(files / "kernel"), "-initrd", str(files / "initrd")]
        command += ["-append", f"console={board.console} guest_init={self._init} {COMMAND_LINE}"]
        command += [
            "-serial",
            f"file:{self.console.name}",
            "-device",
            "virtio-serial-pci,max_ports=3",
        ]
        for disk in ("disk", "results"):
            command += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
        for number, port in enumerate(ports, 1):
            command += ["-chardev", f"file,id=port{number},path=/dev/fd/{port}"]
            command += ["-device", f"virtserialport,chardev=port{number},nr={number}"]
        return command

    def _has_booted(self) -> bool:
        return self.console.exists() and BOOTED in self.console.read_text(errors="replace")

    def _emulate(self, ports: Sequence[int], timeout: float, boot_timeout: float) -> int:
        with subprocess.Popen(
            self._qemu_command(ports), cwd=self._scratch, stdin=subprocess.DEVNULL, pass_fds=ports
        ) as qemu:
            try:
                return qemu.wait(min(boot_timeout, timeout))
            except subprocess.TimeoutExpired:
                if not self._has_booted():
                    raise
                return qemu.wait(max(timeout - boot_timeout, 0))
            finally:
                qemu.kill()

    def _boot(self, timeout: float, boot_timeout: float) -> bool:
        """Returns whether the guest booted and powered off in time."""
        (self._scratch / "disk").unlink(missing_ok=True)
        self.image.write_disk(self._scratch / "disk")
        with (self._scratch / "results").open("wb") as disk:
            disk.truncate(RESULTS_BYTES)
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        relays = [
            threading.Thread(target=_relay, args=(reader, sink.buffer), daemon=True)
            for reader, sink in zip(readers, (sys.stdout, sys.stderr), strict=True)
        ]
        for relay in relays:
            relay.start()
        try:
            if status := self._emulate(writers, timeout, boot_timeout):
                raise GuestError(f"qemu failed with status {status}")
        except subprocess.TimeoutExpired:
            return False
        finally:
            for writer, relay in zip(writers, relays, strict=True):
                os.close(writer)
                relay.join()
        return True

    def _copy_out(self, results: Sequence[Path]) -> int:
        status = None
        with tarfile.open(self._scratch / "results", "r:") as archive:
            for member in archive:
                content = archive.extractfile(member) if member.isfile() else None
                path = Path(os.path.normpath(f"/{member.name}"))
                if content and member.name == STATUS:
                    status = int(content.read())
                elif content and any(path.is_relative_to(result) for result in results):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content.read())
        if status is None:
            raise self._failure("the guest stopped before its command did")
        return status
