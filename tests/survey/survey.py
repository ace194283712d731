#!/usr/bin/env python3
"""Profiles real programs, prints the table of docs/survey.md, and fails below its targets."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS.parent / "tools")]

from support import WORKLOADS, Process, Profiler, build, processes, profile  # noqa: E402
from support.go import go_command, go_environment  # noqa: E402

WARM_TARGET, COLD_TARGET, NAMED_TARGET = 0.995, 0.95, 0.99
UNNAMED = re.compile(r"(.*)\+0x[0-9a-f]+")
RUST = """
use std::collections::{BTreeMap, HashMap};
macro_rules! maps { ($($n:literal)*) => { $({
    let mut a: BTreeMap<[u8; $n], String> = BTreeMap::new();
    a.insert([0; $n], std::env::args().collect());
    let b: HashMap<_, _> = a.into_iter().collect();
    println!("{b:?}");
})* } }
fn main() { maps!(1 2 3 4 5 6 7 8 9 10 11 12); }
"""


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


def as_server(*command):
    """PostgreSQL refuses to run as root."""
    return ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", *command]


def serve(server, ready, load):
    """One shell command that starts the server, loads it and stops it."""
    return f"{server} & until {ready}; do sleep 0.1; done; {load}; kill $!; wait"


def openssl(*algorithm):
    return lambda folder: f"openssl speed -seconds 2 {' '.join(algorithm)}"


def zstd(folder):
    return f"zstd -b3 -e4 -i1 {shutil.which('bash')}"


def postgresql(folder):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    run(*as_server(programs / "initdb", "--no-sync", "-U", "survey", "-A", "trust", folder / "db"))
    server = as_server(f"{programs}/postgres -D {folder}/db -k {folder} -h '' -F")
    client = f"-h {folder} -U survey"
    pgbench = f"{programs}/pgbench {client}"
    return serve(
        " ".join(server),
        f"{programs}/pg_isready {client}",
        f"{pgbench} -i postgres && {pgbench} -c 4 -T 5 postgres",
    )


def redis(folder):
    socket = folder / "redis.socket"
    return serve(
        f"redis-server --port 0 --unixsocket {socket} --save '' --dir {folder}",
        f"redis-cli -s {socket} ping",
        f"redis-benchmark -s {socket} -q -n 20000 -P 8",
    )


def rustc(folder):
    (folder / "maps.rs").write_text(RUST)
    return f"rustc -O --out-dir {folder} {folder}/maps.rs"


def go_build(folder):
    command = f"{go_command()} build -C {WORKLOADS}/go -o {folder}/program ./stacks"
    return f"GOCACHE={folder}/cache {command}"


def static_musl(folder):
    program = build("hard/library_calls.c", "-static", "-fno-builtin", compiler="musl-gcc")
    return f"for turn in 1 2 3 4 5 6; do {program}; done"


PROGRAMS = {
    "`openssl speed` sha256": openssl("-bytes 16384 -evp sha256"),
    "`openssl speed` aes-256-gcm": openssl("-bytes 16384 -evp aes-256-gcm"),
    "`openssl speed` rsa2048": openssl("rsa2048"),
    "`zstd`": zstd,
    "PostgreSQL under `pgbench`": postgresql,
    "Redis under `redis-benchmark`": redis,
    "`rustc -O`": rustc,
    "`go build`": go_build,
    "a static musl program": static_musl,
}


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="ebpfprof-survey-") as folder, processes.scope():
        Path(folder).chmod(0o777)
        yield Path(folder)


def cold(script):
    """A new profiler, which meets each file as the command maps it."""
    with scratch() as folder:
        return profile("--", "sh", "-ec", script(folder), cwd=folder, timeout=600)


def warm(script):
    """The second of two runs under one profiler, told apart by the ids of their processes."""
    with scratch() as first, scratch() as second:
        both = f"read _; ({script(first)}); sleep 1; sh -c 'echo second $$'; ({script(second)})"
        shell = Process("sh", "-ec", both, cwd=first)
        profiler = Profiler("-F", 997, "--split-by", "pid", "-p", shell.pid)
        shell.send()
        assert shell.wait(600) == 0, shell.stderr
        boundary = int(re.search(r"second (\d+)", shell.stdout)[1])
        return profiler.finish().stacks.where(lambda stack: is_later(stack, shell.pid, boundary))


def is_later(stack, first, boundary):
    """Process ids wrap around."""
    limit = int(Path("/proc/sys/kernel/pid_max").read_text())
    pid = int(re.search(r"\((\d+)\)$", stack.process)[1])
    return (pid - first) % limit > (boundary - first) % limit


def has_symbol_table(path):
    sections = subprocess.run(["readelf", "-SW", path], capture_output=True, text=True).stdout
    return " .symtab " in sections


def name_shares(stacks):
    """The share of all frames that have names, and the same but for files that were stripped."""
    unnamed = Counter()
    for stack in stacks:
        for match in filter(None, map(UNNAMED.fullmatch, stack.frames)):
            unnamed[match[1]] += stack.value
    total = sum(len(stack.frames) * stack.value for stack in stacks)
    named = total - unnamed.total()
    missed = sum(count for file, count in unnamed.items() if not is_stripped(file))
    return named / total, named / (named + missed)


def is_stripped(name):
    """A file that cannot be found by its name counts as having symbols."""
    folders = ["/usr/bin", "/usr/lib", "/usr/lib/*-linux-gnu", "/usr/lib/postgresql/*/*"]
    paths = [path for folder in folders for path in Path("/").glob(f"{folder[1:]}/{name}")]
    return bool(paths) and not any(map(has_symbol_table, paths))


def survey(name, script):
    first, loaded = cold(script), warm(script)
    named, nameable = name_shares(loaded)
    shares = [loaded.complete_share, first.stacks.complete_share, nameable, named]
    guessed = first.stats["guessed"] / first.stats["samples"]
    cells = [f"{share:.2%}" for share in [*shares[:2], guessed, *shares[2:]]]
    print(f"| {name} | {loaded.total:,} | {' | '.join(cells)} |", flush=True)
    for stacks in [loaded, first.stacks]:
        if (cut := stacks.where(lambda stack: stack.truncated)) and os.environ.get("V"):
            print(cut, file=sys.stderr)
    targets = [WARM_TARGET, COLD_TARGET, NAMED_TARGET]
    return all(share >= target for share, target in zip(shares, targets, strict=False))


def main():
    os.environ.update(go_environment(CGO_ENABLED="0"))
    chosen = {name: script for name, script in PROGRAMS.items() if "".join(sys.argv[1:]) in name}
    print("| program | samples | complete | from cold | guessed | named | of all frames |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    short = [name for name, script in chosen.items() if not survey(name, script)]
    sys.exit(f"below a target: {', '.join(short)}" if short else 0)


if __name__ == "__main__":
    main()
