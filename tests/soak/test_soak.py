"""Process churn for `make soak`: the agent's memory and descriptors must stay flat.

Each round runs one new binary and one old one, in a new container-like cgroup and mount namespace.
Files, roots and cgroups are held for minutes, so a much shorter run is still filling up.
"""

import contextlib
import os
import random
import re
import signal
import statistics
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import Profiler, build
from support.containers import ENTER, Node, new_id

FULL_SECONDS = 1200
SECONDS = int(os.environ.get("SOAK_SECONDS", FULL_SECONDS))
BINARIES = 2000 * SECONDS // FULL_SECONDS
RUNS_OF_NEW, RUNS_OF_OLD = 40, 10
KEPT_BINARIES = 500
BUILD_ID = b"overwritten per copy"
LOOP = """
    run() { i=0; while [ $((i += 1)) -le "$2" ]; do "$1" || exit; done; }
    run "$1" "$2" && run "$3" "$4"
"""


class Backend(BaseHTTPRequestHandler):
    """Takes everything, but for each seventh request, which it asks to have again."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self.path)
        self.send_response(200 if len(self.server.requests) % 7 else 503)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def backend():
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def measure(pid):
    proc = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (proc / "status").read_text()))
    descriptors = list((proc / "fdinfo").iterdir())
    locked = 0
    for descriptor in descriptors:
        with contextlib.suppress(FileNotFoundError):
            locked += sum(map(int, re.findall(r"memlock:\s+(\d+)", descriptor.read_text())))
    return {
        "resident KiB": int(status["VmRSS"]),
        "anonymous KiB": int(status["RssAnon"]),
        "peak KiB": int(status["VmHWM"]),
        "BPF KiB": locked // 1024,
        "descriptors": len(descriptors),
        "mappings": (proc / "maps").read_text().count("\n"),
        "threads": int(status["Threads"]),
    }


def run_round(node, template, number):
    """Old binaries are deleted too, so that inode numbers come round again."""
    new = node.folder / f"brief-{number}"
    new.write_bytes(template.replace(BUILD_ID, random.randbytes(len(BUILD_ID))))
    new.chmod(0o755)
    (node.folder / f"brief-{number - KEPT_BINARIES}").unlink(missing_ok=True)
    old = node.folder / f"brief-{random.randint(max(0, number - KEPT_BINARIES + 1), number)}"
    cgroup = node.cgroup(f"docker/{new_id()}")
    loop = ["sh", "-c", LOOP, "sh", new, str(RUNS_OF_NEW), old, str(RUNS_OF_OLD)]
    subprocess.run(["sh", "-c", ENTER, cgroup, "unshare", "--mount", *loop], check=True)
    cgroup.rmdir()


def churn(node, pid):
    """Returns a measurement for each round."""
    template = build("host/brief.c", "-g", f"-Wl,--build-id=0x{BUILD_ID.hex()}").read_bytes()
    start, history = time.monotonic(), []
    for number in range(BINARIES):
        time.sleep(max(0, start + number * SECONDS / BINARIES - time.monotonic()))
        run_round(node, template, number)
        history.append(measure(pid))
        if (number + 1) % (BINARIES // 20) == 0:
            print(f"{time.monotonic() - start:5.0f} s {history[-1]}", flush=True)
    return history


def growth(history, name):
    """From the tenth of the run that begins at its middle, to the last tenth."""
    tenth = len(history) // 10
    middle = statistics.mean(row[name] for row in history[5 * tenth : 6 * tenth])
    end = statistics.mean(row[name] for row in history[-tenth:])
    print(f"{name}: {middle:.1f} -> {end:.1f} ({end / middle - 1:+.1%})")
    return end / middle - 1


@pytest.mark.timeout(4 * SECONDS + 300)
def test_memory_and_descriptors_stay_flat(backend, public_path):
    url = f"http://127.0.0.1:{backend.server_port}"
    uploads = [f"--upload={kind}={url}" for kind in ("pyroscope", "datadog", "otlp")]
    with contextlib.closing(Node(public_path)) as node:
        options = ["--cgroup", node.cgroup("docker"), "--spool-dir", public_path / "spool"]
        profiler = Profiler(*uploads, *options, "-F", 199, "--interval", 5, "--memory-limit", "24M")
        history = churn(node, profiler.pid)
        stats = profiler.stop(signal.SIGTERM).stats
    print(f"{BINARIES * (RUNS_OF_NEW + RUNS_OF_OLD)} processes, {BINARIES} binaries: {stats}")
    grown = [name for name in history[0] if growth(history, name) >= 0.05 and name != "peak KiB"]
    assert not grown
    assert stats["tables_evicted"] > 0
    assert len(backend.requests) >= len(uploads) * SECONDS // 5
    assert stats["complete"] > 0.9 * stats["samples"] > 0
