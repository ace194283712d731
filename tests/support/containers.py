"""Real cgroups, and real containers: runc on an overlayfs root."""

import errno
import json
import secrets
import shutil
import subprocess
import time
from pathlib import Path

from .processes import TIMEOUT, Process

CGROUPS = Path("/sys/fs/cgroup")
IS_PURE_V2 = (CGROUPS / "cgroup.controllers").exists()
V2 = CGROUPS if IS_PURE_V2 else CGROUPS / "unified"
# Where a runtime puts its containers on this host.
NATIVE = CGROUPS if IS_PURE_V2 else CGROUPS / "pids"
NOBODY = 65534
# Debian's and Ubuntu's kernels want more at their default level. Guests test that refusal.
_PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
LEAST_CAPABILITIES = ["bpf", "perfmon", *(["sys_admin"] if _PARANOID > 2 else [])]
# Moves the shell into the cgroup $0, and then runs its arguments.
ENTER = 'echo $$ >"$0/cgroup.procs" && exec "$@"'


def new_id():
    return secrets.token_hex(32)


def install(program, root, path):
    """Copies a program to `path` under `root`, and its libraries to their usual places."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    libraries = {word: word for word in listing.split() if word.startswith("/")}
    for target, source in (libraries | {path: program}).items():
        file = root / target.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, file)
    return root / path.lstrip("/")


class Node:
    """Makes cgroups and containers, and removes them all at close()."""

    def __init__(self, folder):
        self.folder = folder
        self.name = f"ebpfprof-test-{secrets.token_hex(4)}"
        self._processes = []

    def cgroup(self, path, hierarchy=NATIVE):
        directory = hierarchy / self.name / path
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def start(self, cgroup, *command, **options):
        process = Process("sh", "-c", ENTER, cgroup, *command, **options)
        self._processes.append(process)
        return process

    def image(self, programs, files=None):
        """A root file system, from {path: program} and {path: text}."""
        root = self.folder / f"image-{secrets.token_hex(4)}"
        for path, program in programs.items():
            install(program, root, path)
        for path, text in (files or {}).items():
            (root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            (root / path.lstrip("/")).write_text(text)
        return root

    def run(self, image, command, cgroup, *, binds=None, join=None, process=None):
        """Starts a container with a read-only root, as nobody and without capabilities.

        `binds` is {path inside: path outside}, `join` a container whose PID namespace it shares,
        and `process` adds to that part of the OCI configuration.
        """
        bundle = self.folder / f"bundle-{secrets.token_hex(4)}"
        bundle.mkdir()
        config = _config(command, binds, join, process)
        config["linux"]["cgroupsPath"] = f"{self.name}/{cgroup}"
        (bundle / "config.json").write_text(json.dumps(config))
        script = f"""
            mkdir layers && mount -t tmpfs tmpfs layers && mkdir layers/upper layers/work root &&
            mount -t overlay -o lowerdir={image},upperdir=layers/upper,workdir=layers/work \\
                overlay root &&
            exec runc --root {bundle}/layers/state run --pid-file pid {bundle.name}
        """
        container = Process("unshare", "--mount", "sh", "-c", script, cwd=bundle)
        container.first_pid = lambda: _read_pid(bundle / "pid")
        self._processes.append(container)
        return container

    def close(self):
        for process in self._processes:
            process.kill()
        # runc puts a relative path under our own cgroup, or beside it, in every hierarchy.
        for top in list(CGROUPS.glob(f"**/{self.name}")):
            for directory in sorted(top.glob("**/"), reverse=True):
                _remove_cgroup(directory)


def _config(command, binds, join, process):
    pid_namespace = {"path": f"/proc/{join.first_pid()}/ns/pid"} if join else {}
    mounts = [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
        {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
    ]
    for inside, outside in (binds or {}).items():
        mounts.append({"destination": inside, "source": str(outside), "options": ["bind", "rw"]})
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "process": {
            "args": list(map(str, command)),
            "cwd": "/",
            "user": {"uid": NOBODY, "gid": NOBODY},
            "capabilities": {},
        }
        | (process or {}),
        "mounts": mounts,
        "linux": {
            "namespaces": [{"type": "pid"} | pid_namespace]
            + [{"type": kind} for kind in ("mount", "ipc", "uts", "cgroup", "network")]
        },
    }


def _read_pid(file):
    deadline = time.monotonic() + TIMEOUT
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return int(file.read_text())


def _remove_cgroup(directory):
    """Whatever is still in it descends from a process that the node started."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            return directory.rmdir()
        except FileNotFoundError:
            return None
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
        pids = (directory / "cgroup.procs").read_text().split()
        subprocess.run(["sh", "-c", 'kill -KILL "$@"', "kill", *pids], stderr=subprocess.DEVNULL)
        time.sleep(0.01)
