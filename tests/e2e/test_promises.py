"""What a release has promised still holds. These lists may grow; nothing may leave them."""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import EBPFPROF, Process, build, ebpfprof, parse_folded
from support.backends import KINDS, NO_PROXIES, Gateway, Intake, Reply
from support.containers import Node, Pod, start_container
from support.made_up import PERIOD, MadeUp
from support.paths import public_folder
from support.pprof import pprof
from support.profiler import LIVE
from support.symbolizer import build_id

WAYS = ["flag", "variable", "file"]
SWITCHES = ["inuse", "no-inline", "no-jit-env", "allow-unsafe-kernel", "quiet"]
SWITCHES += ["no-runtimes", "jit-env", "children", "embed-source", "wakers", "spawn-sites"]
# Options that not every text is a value of.
PARSED = ["pid", "pod", "event", "frequency", "duration", "max-depth", "alloc-interval"]
PARSED += ["split-by", "interval", "spool-size", "memory-limit", "log-level", "output-size"]
UPLOAD_OPTIONS = """token-file user password-file api-key-file site agentless tenant header ca-file
    cert-file key-file proxy no-proxy compression max-size max-samples max-depth max-series max-age
    rate connections timeout protocol pyroscope"""

COUNTERS = """samples complete guessed lost truncated statsd_failures uploads_dropped uploads
    upload_cut_stacks upload_bytes upload_retries sample_bytes files_refused tables_loaded
    tables_evicted alloc_traps alloc_blocks_refused symbol_evictions debuginfod_requests jit_maps
    jit_map_errors jit_frames_named jit_frames_unnamed waits_skipped cpu_nanoseconds
    stacks_coarsened early_uploads sites_read sites_unnamed interpreted_unnamed
    alloc_stepped_traps alloc_missed alloc_heaps_freed alloc_blocks_unseen"""
GAUGES = """upload_queue_bytes buffer_bytes files table_bytes symbol_memory_bytes jit_map_bytes
    resident_bytes peak_resident_bytes open_descriptors stalled_calls memory_limit_bytes
    memory_bytes time_resolution_ns interpreted_bytes site_bytes"""
TRUNCATED = """depth-limit table-pending file-unreadable memory-limit no-unwind-info no-mapping
    unsupported-rule mapping-busy unreadable-stack bad-frame time-budget missing-frames
    spawn-limit"""
ALLOC_MISSED = """short-process late-process late-file main-thread process-limit refused overflow
    hidden-heap"""
METRIC_LABELS = {
    "truncated": ("reason", TRUNCATED),
    "uploads_dropped": ("reason", "rejected queue-full expired damaged shutdown encoding"),
    "alloc_missed": ("cause", ALLOC_MISSED),
    "debuginfod_requests": ("result", "found missing"),
    **dict.fromkeys(
        ["uploads", "upload_bytes", "upload_retries", "upload_cut_stacks", "upload_queue_bytes"],
        ("backend", "pyroscope datadog otlp"),
    ),
}
LABELS = {
    "pprof": "host service process pid thread tid unit container_id container pod namespace state",
    "pyroscope": "host service_name process pid thread tid unit container_id container pod "
    "namespace state",
    "datadog": "host service process_name process_id thread_name thread+id unit container_id "
    "kube_container_name pod_name kube_namespace state",
    "otlp": "host.name service.name process.executable.name process.pid thread.name thread.id "
    "systemd.unit container.id k8s.container.name k8s.pod.name k8s.namespace.name thread.state",
}
CHECKS = ["kernel", "BTF", "/proc", "user namespace", "capabilities", "seccomp", "lockdown"]
CHECKS += ["perf_event_paranoid", "uprobes", "other users' files", "deleted files"]
CHECKS += ["kernel names", "PID namespace", "kernel features", "sampling"]

# Written by 0.1.0 for `allocate leak`, with no backend listening. The address is in the folders'
# names, so it has to be the same on every machine.
SPOOL = Path(__file__).with_name("spool_version_1")
SPOOL_ADDRESS = "unix:///proc/self/cwd/backend.socket"


def missing(promised, found):
    names = promised.split() if isinstance(promised, str) else promised
    return {name.replace("+", " ") for name in names} - set(found)


def given(way, options, folder):
    """The arguments and variables that set these options, each to a value or a list of them."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in options.items()}
    pairs = [(name, value) for name, values in lists.items() for value in values]
    if way == "flag":
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in pairs], {}
    if way == "variable":
        return [], {
            f"EBPFPROF_{name.upper().replace('-', '_')}": "\n".join(map(str, values))
            for name, values in lists.items()
        }
    lines = [name if value is True else f"{name} = {value}" for name, value in pairs]
    (folder / "options.conf").write_text("\n".join(lines))
    return ["--config", folder / "options.conf"], {}


def run_with(way, options, folder, *more):
    arguments, env = given(way, options, folder)
    return ebpfprof(*arguments, *more, env=env, cwd=folder)


@dataclass
class Agent:
    """What a run with nearly every option left."""

    folder: Path
    intake: Intake
    requests: list
    log: str
    prometheus: str
    statsd: str
    stats: dict


def scrape(log):
    port = re.search(r"/healthz on port (\d+)", log)[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/metrics") as reply:
        return reply.read().decode()


def start_targets(node):
    """A process for each kind of target, which bears its name, and the options that choose them."""
    pod = Pod(node, "shop", "web-0")
    unique = f"by-comm-{os.getpid()}"
    (node.folder / unique).symlink_to(build("host/worker.c"))
    workers = [
        Process(build("host/worker.c", name="by-pid"), 100),
        Process(node.folder / unique, 100),
        node.start(node.cgroup("web.service"), build("host/worker.c", name="by-cgroup"), 100),
        start_container(node, "by-container", f"docker/{pod.uid.replace('-', '') * 2}"),
        start_container(node, "by-pod", pod.cgroup("app"), binds=pod.binds("app")),
    ]
    return [worker.wait_for("ready") for worker in workers], {
        "pid": workers[0].pid,
        "comm": unique,
        "cgroup": node.cgroup("web.service"),
        "container": pod.uid.replace("-", ""),
        "pod": "shop/web-0",
    }


@pytest.fixture(scope="module", params=WAYS)
def agent(request, tmp_path_factory):
    folder, intake = tmp_path_factory.mktemp("agent"), Intake()
    with (
        public_folder() as public,
        contextlib.closing(Node(public)) as node,
        Gateway(intake).listen() as gateway,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as statsd,
    ):
        statsd.bind(("127.0.0.1", 0))
        workers, targets = start_targets(node)
        options = targets | {
            "event": ["cpu", "offcpu", "alloc"],
            "inuse": True,
            "frequency": 499,
            "max-depth": 2,
            "alloc-interval": "64K",
            "output": ["{event}.folded", "all.pb.gz", "all.pprof", "all.html", "{event}.svg"],
            "split-by": "pod,container,pid,thread",
            "stats": "stats.json",
            "upload": [f"{kind}={gateway.url}" for kind in KINDS],
            "upload-option": [f"{kind}.tenant=team" for kind in KINDS],
            "interval": "1s",
            "service": "store",
            "label": "region=north",
            "spool-dir": "waiting",
            "spool-size": "64M",
            "metrics-listen": "127.0.0.1:0",
            "statsd": f"udp://127.0.0.1:{statsd.getsockname()[1]}",
            "memory-limit": "128M",
            "allow-unsafe-kernel": True,
            "log-level": "debug",
        }
        arguments, env = given(request.param, options, folder)
        env |= NO_PROXIES | {"DEBUGINFOD_URLS": gateway.url, "DEBUGINFOD_CACHE_PATH": folder}
        process = Process(EBPFPROF, *arguments, env=env, cwd=folder).wait_for(LIVE)
        for worker in workers:
            worker.send()
            worker.wait_for("done")
        prometheus = scrape(process.wait_for("interval: ").stderr)
        process.signal(signal.SIGTERM)
        assert process.wait() == 0, process.stderr
        statsd.sendto(b"", statsd.getsockname())
        datagrams = b"\n".join(iter(lambda: statsd.recv(65536), b"")).decode()
    stats = json.loads((folder / "stats.json").read_text())
    return Agent(
        folder, intake.settle(), gateway.requests, process.stderr, prometheus, datagrams, stats
    )


def test_the_options_of_an_agent_have_their_effects(agent):
    working = [one for one in agent.intake.samples("datadog") if one["stack"][0] == "inner"]
    kinds = {one["labels"]["process_name"].split("-")[1] for one in working}
    assert kinds == {"pid", "comm", "cgroup", "container", "pod"}
    assert {tuple(one["stack"]) for one in working} == {
        ("inner", "outer", "[truncated: depth-limit]")
    }
    assert max(profile["duration"] for profile in agent.intake.profiles("otlp")) < 10e9
    waits = (agent.folder / "offcpu.folded").read_text()
    assert re.search(
        r"^shop/web-0;app \(\w{12}\);by-pod \(\d+\);by-pod \(\d+\);", waits, re.MULTILINE
    )
    outputs = "cpu.svg offcpu.folded alloc.folded inuse.folded all.pb.gz all.pprof all.html waiting"
    assert not missing(outputs, os.listdir(agent.folder))
    assert "499 Hz" in agent.log
    assert "verifier: " in agent.log
    assert {request.headers["X-Scope-OrgID"] for request in agent.requests} == {"team"}
    for sample in agent.intake.samples("datadog"):
        assert (sample["labels"]["service"], sample["labels"]["region"]) == ("store", "north")


def test_labels_keep_their_names(agent):
    report = pprof("-tags", "-sample_index=off_cpu", agent.folder / "all.pb.gz")
    assert not missing(LABELS["pprof"], re.findall(r"^ *(\w+): Total", report, re.MULTILINE))
    for kind in KINDS:
        found = {name for sample in agent.intake.samples(kind) for name in sample["labels"]}
        assert not missing(LABELS[kind], found), kind


def test_stats_keep_their_keys(agent):
    assert agent.stats["version"] == 1
    for name in f"{COUNTERS} {GAUGES}".split():
        if name in METRIC_LABELS:
            assert not missing(METRIC_LABELS[name][1], agent.stats[name])
        else:
            assert isinstance(agent.stats[name], int)


def test_metrics_keep_their_names_types_and_labels(agent):
    exposed = {name: (f"{name}_total", "counter") for name in COUNTERS.split()}
    exposed |= {name: (name, "gauge") for name in [*GAUGES.split(), "build_info"]}
    exposed["cpu_nanoseconds"] = ("cpu_seconds_total", "counter")
    for name, (spelling, kind) in exposed.items():
        assert f"# TYPE ebpfprof_{spelling} {kind}\n" in agent.prometheus
        label, values = METRIC_LABELS.get(name, ("", ""))
        for value in values.split():
            assert f'\nebpfprof_{spelling}{{{label}="{value}"}} ' in agent.prometheus
    for line in (
        r"samples:\d+\|c",
        r"cpu_nanoseconds:\d+\|c",
        r"resident_bytes:\d+\|g",
        r"truncated:\d+\|c\|#reason:depth-limit",
        r"uploads:\d+\|c\|#backend:otlp",
    ):
        assert re.search(f"^ebpfprof_{line}$", agent.statsd, re.MULTILINE), line


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.quick
def test_the_options_of_a_command_have_their_effects(way, public_path):
    program = build(["symbols/inlined.c", "symbols/other_unit.c"], "-g")
    subprocess.run(["strip", "-o", public_path / "inlined", program], check=True)
    identity = build_id(program)
    (public_path / f"debug/.build-id/{identity[:2]}").mkdir(parents=True)
    shutil.copy(program, public_path / f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    options = {"user": "nobody", "debug-dir": "debug", "output": "cpu.folded", "duration": "1m"}
    options |= dict.fromkeys(["no-jit-env", "no-inline", "quiet"], True)

    script = 'echo "$(id -u) [$JITDUMPDIR]"; ./inlined 100000'
    run = run_with(way, options, public_path, "--", "sh", "-c", script)

    assert (run.status, run.stdout) == (0, f"{pwd.getpwnam('nobody').pw_uid} []\nready\n")
    assert len(run.stderr.splitlines()) == 1
    text = (public_path / "cpu.folded").read_text()
    assert ";work " in text
    assert "_[i]" not in text


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.quick
def test_a_bad_value_is_refused_however_it_is_given(way, tmp_path):
    for name in [*PARSED, *SWITCHES]:
        run = run_with(way, {name: "wrong"}, tmp_path, "--", "true")
        assert run.status == 125, name
        assert name in run.stderr.lower().replace("_", "-")
        assert "wrong" in run.stderr


@pytest.mark.quick
def test_short_flags_and_the_variable_for_the_file_are_there(tmp_path):
    target = Process(build("deep.c"), 1, 60)
    (tmp_path / "conf").write_text("stats = stats.json")
    flags = ["-q", "-p", target.pid, "-e", "cpu", "-F", 499, "-d", "300ms", "-o", "-"]
    run = ebpfprof(*flags, env={"EBPFPROF_CONFIG": "conf"}, cwd=tmp_path)
    assert (run.status, len(run.stderr.splitlines())) == (0, 1)
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert parse_folded(run.stdout).of("deep").total == stats["samples"] > 0
    for flag in ("-h", "--help"):
        assert ebpfprof(flag).stdout.startswith("Usage: ebpfprof")
    for flag in ("-V", "--version"):
        assert re.fullmatch(r"ebpfprof \d+\.\d+\.\d+\n", ebpfprof(flag).stdout)


def test_the_memory_events_keep_their_types_frames_and_stats(tmp_path):
    outputs = ["-o", "{event}.folded", "-o", "all.pb.gz", "--stats", "stats.json"]
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1"]
    run = ebpfprof("-e", "rss", "-e", "faults", *outputs, "--", *command, cwd=tmp_path)
    assert run.status == 0, run.stderr

    types = pprof("-raw", tmp_path / "all.pb.gz").replace("[dflt]", "").split()
    assert not missing("rss_pages/count rss_space/bytes fault_samples/count faults/count", types)
    assert ";[anonymous]" in (tmp_path / "rss.folded").read_text()
    assert ";[minor fault]" in (tmp_path / "faults.folded").read_text()
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert not missing("rss_growth_bytes rss_attributed_bytes rss_processes_refused", stats)


@pytest.mark.quick
def test_report_and_diff_keep_their_flags(tmp_path):
    def save(name, ticks):
        moments = [(tick * PERIOD, 0, 1, PERIOD) for tick in range(ticks)]
        made = MadeUp().add_moments(["main", "wrapper", "work"], moments)
        made.add_moments(["main", "other"], moments).write(tmp_path / name)

    save("before.pb.gz", 1000)
    save("after.pb.gz", 2000)
    flags = ["-e", "cpu", "--focus", "work", "--hide", "wrapper", "--where", "process=app"]
    flags += ["--split-by", "pid", "--debug-dir", tmp_path, "--from", "1s", "--to", "3s"]
    outputs = ["-o", "-", "-o", "firefox.json", "-o", "firefox.json.gz"]
    run = ebpfprof("report", "before.pb.gz", *flags, *outputs, cwd=tmp_path)
    assert re.fullmatch(r"app[^;]*;main;work 200\n", run.stdout), run.stderr
    assert "threads" in json.loads((tmp_path / "firefox.json").read_text())

    for sides, status in [(["before", "after"], 3), (["after", "before"], 0)]:
        files = [f"{side}.pb.gz" for side in sides]
        assert ebpfprof("diff", *files, "--fail-above", 5, cwd=tmp_path).status == status
    for subcommand in ("report", "diff", "top"):
        assert ebpfprof(subcommand, "--help").stdout.startswith("Usage: ")


@pytest.mark.quick
def test_the_table_subcommand_keeps_its_flags(tmp_path):
    program = build("deep.c")
    symbols = subprocess.check_output(["nm", program], text=True)
    address = re.search(r"(\w+) T main\n", symbols)[1]
    whole = ebpfprof("table", "--debug-dir", tmp_path, program).stdout
    assert 0 < len(ebpfprof("table", "--summary", program).stdout) < len(whole)
    # In a position-independent program's first segments, addresses are offsets.
    assert "cfa=" in ebpfprof("table", "--offset", program, address).stdout
    assert "cfa=" in ebpfprof("table", program, address).stdout
    for flag in ("-h", "--help"):
        assert ebpfprof("table", flag).stdout.startswith("Usage: ebpfprof table")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--version"], 0),
        (["-p", "4194305"], 1),
        (["doctor", "-p", "4194305"], 1),
        (["table", "/etc/passwd"], 1),
        (["--no-such-flag"], 2),
        (["--config", "missing.conf"], 2),
        (["--upload", "nowhere=unix:///proc/self/cwd/none"], 2),
        (["table"], 2),
        (["--", "sh", "-c", "exit 42"], 42),
        (["--no-such-flag", "--", "true"], 125),
        (["-o", "missing/cpu.html", "--", "true"], 125),
        (["--", "/etc/passwd"], 126),
        (["--", "no-such-program"], 127),
        (["--", "sh", "-c", "kill -TERM $$"], 143),
    ],
)
@pytest.mark.quick
def test_exit_statuses_keep_their_meanings(arguments, status, tmp_path):
    assert ebpfprof(*arguments, cwd=tmp_path).status == status


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.quick
def test_doctors_json_keeps_its_keys(way, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "worker", build("host/worker.c")], check=True)
    target = Process(tmp_path / "worker", 1).wait_for("ready")
    arguments, env = given(way, {"json": True, "pid": target.pid}, tmp_path)
    report = json.loads(ebpfprof("doctor", *arguments, env=env).stdout)

    assert (report["version"], report["can_profile"]) == (1, True)
    assert not missing(CHECKS, [check["name"] for check in report["checks"]])
    for check in report["checks"]:
        assert not missing("name status detail cure", check)
    (process,) = report["processes"]
    assert not missing("pid name runtime problems files", process)
    (file,) = [file for file in process["files"] if file["path"] == str(tmp_path / "worker")]
    assert not missing("deleted readable build_id debug_file unwind_coverage symbols lines", file)
    assert "eh_frame" in file["unwind_sources"]
    assert "stripped" in [problem["kind"] for problem in file["problems"]]
    assert not missing("kind detail cure", file["problems"][0])


@pytest.fixture(scope="module")
def intake():
    return Intake()


@pytest.fixture
def gateway(intake):
    with Gateway(intake).listen() as gateway:
        yield gateway


def upload(target, folder, env, *options):
    command = ["--", build("deep.c"), 1, 0.05]
    options = ["-F", 499, "--upload", target, *options]
    env = NO_PROXIES | {"STATE_DIRECTORY": folder} | env
    return ebpfprof(*options, *command, env=env, cwd=folder)


def test_every_upload_option_is_known(gateway, tmp_path):
    """The answer to an unknown one lists them."""
    answers = [
        upload(f"{kind}={gateway.url}", tmp_path, {}, f"--upload-option={kind}.unheard-of=1").stderr
        for kind in [*KINDS, "parca"]
    ]
    assert all("max-size" in answer for answer in answers)
    assert not missing(UPLOAD_OPTIONS, re.findall(r"[a-z-]+", " ".join(answers)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_backends_secrets_come_from_their_variables(gateway, kind, tmp_path):
    target = f"{kind}={gateway.url}"
    upload(target, tmp_path, {f"EBPFPROF_{kind.upper()}_TOKEN": "hush"})
    upload(
        target,
        tmp_path,
        {f"EBPFPROF_{kind.upper()}_PASSWORD": "b"},
        f"--upload-option={kind}.user=a",
    )
    sent = {request.headers["Authorization"] for request in gateway.requests}
    assert sent == {"Bearer hush", "Basic YTpi"}
    assert (tmp_path / "spool").is_dir()


def test_datadogs_variables_are_read(intake, gateway, tmp_path):
    tags = {"service": "a", "env": "b", "version": "c", "host": "d", "team": "e"}
    env = {"DD_SERVICE": "a", "DD_ENV": "b", "DD_VERSION": "c", "DD_HOSTNAME": "d"}
    upload(f"datadog={gateway.url}", tmp_path, env | {"DD_TAGS": "team:e"})
    assert intake.settle().profiles("datadog")[-1]["labels"].items() >= tags.items()

    port = gateway.server_address[1]
    upload("datadog", tmp_path, {"DD_TRACE_AGENT_URL": gateway.url})
    upload("datadog", tmp_path, {"DD_AGENT_HOST": "127.0.0.1", "DD_TRACE_AGENT_PORT": port})
    env = {"DD_API_KEY": "hush", "DD_PROFILING_AGENTLESS": "true"}
    upload("datadog=http://intake.invalid", tmp_path, env | {"DD_PROXY_HTTP": gateway.url})
    # The option, unlike the variables, leads even the loopback through a proxy.
    proxy = f"--upload-option=datadog.proxy={gateway.url}"
    upload(f"datadog={gateway.url}", tmp_path, env | {"DD_PROXY_NO_PROXY": "127.0.0.1"}, proxy)
    paths = ["/profiling/v1/input"] * 3 + [
        "http://intake.invalid/api/v2/profile",
        "/api/v2/profile",
    ]
    assert [request.path for request in gateway.requests] == paths
    assert gateway.requests[-1].headers["DD-API-KEY"] == "hush"


def test_datadogs_site_goes_into_the_address(tmp_path):
    """An address that cannot be one is refused, so nothing is sent."""
    env = {"DD_SITE": "no site", "DD_API_KEY": "hush", "DD_PROFILING_AGENTLESS": "true"}
    run = ebpfprof("--upload=datadog", "--", "true", env=env, prefix=["unshare", "--net"])
    assert run.status == 125
    assert "DD_SITE" in run.stderr


def test_datadogs_proxy_for_tls_is_asked(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        env = NO_PROXIES | {"DD_PROXY_HTTPS": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
        env |= {"DD_API_KEY": "hush"}
        target = "--upload=datadog=https://intake.profile.a.invalid"
        command = ["--", build("deep.c"), 1, 0.05]
        Process(EBPFPROF, target, "-F", 499, "--spool-dir", tmp_path, *command, env=env)
        proxy.settimeout(60)
        with proxy.accept()[0] as connection:
            assert connection.recv(100).startswith(b"CONNECT ")


@pytest.mark.parametrize("prefix", ["OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_PROFILES_"])
def test_opentelemetrys_variables_are_read(intake, gateway, prefix, tmp_path):
    path = "/v1development/profiles" * ("PROFILES" in prefix)
    settings = {"ENDPOINT": gateway.url + path, "HEADERS": "x-one=1", "COMPRESSION": "none"}
    env = {prefix + name: value for name, value in settings.items()}
    upload("otlp", tmp_path, env | {"OTEL_SERVICE_NAME": "a", "OTEL_RESOURCE_ATTRIBUTES": "b=c"})
    (request,) = gateway.requests
    assert (request.headers["x-one"], request.headers["Content-Encoding"]) == ("1", None)
    labels = intake.settle().profiles("otlp")[-1]["labels"]
    assert (labels["service.name"], labels["b"]) == ("a", "c")

    for name in ("TIMEOUT", "CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"):
        run = upload(f"otlp={gateway.url}", tmp_path, {prefix + name: "/wrong"})
        assert re.search(f"/wrong|{name}", run.stderr), name


def stored_bodies(file):
    content = file.read_bytes()
    while content:
        magic, version, lines, body = struct.unpack_from("<4sB3xII", content)
        assert (magic, version) == (b"EPSP", 1)
        yield content[28 + lines : 28 + lines + body]
        content = content[28 + lines + body :]


def test_a_spool_of_version_1_is_delivered_whole(tmp_path):
    stored = sorted(SPOOL.glob("*/*.spool"))
    for file in stored:
        # A file's name is its time, and old ones are dropped.
        (tmp_path / file.parent.name).mkdir()
        shutil.copy(file, tmp_path / file.parent.name / f"{time.time_ns():020}.spool")
    intake, idle = Intake("-otlp-spec-only"), Process("sleep", 300)

    def respond(request):
        """Pyroscope would refuse a profile of this age."""
        return Reply(200) if "Push" in request.path else None

    with Gateway(intake, respond, path=tmp_path / "backend.socket").listen() as gateway:
        targets = [f"--upload={kind}={SPOOL_ADDRESS}" for kind in KINDS]
        options = ["--spool-dir", tmp_path, "-d", "100ms", "-p", idle.pid]
        run = ebpfprof(*targets, *options, env=NO_PROXIES, cwd=tmp_path)

    assert run.status == 0, run.stderr
    bodies = [body for file in stored for body in stored_bodies(file)]
    assert len(bodies) == 4
    assert sorted(request.body for request in gateway.requests) == sorted(bodies)
    for kind, column in {"datadog": "inuse-space/bytes", "otlp": "inuse_space/bytes"}.items():
        leaks = intake.settle().totals(kind, lambda sample: sample["stack"][1], column)
        assert leaks == {"leak": 300 << 16, "leak_aligned": 300 << 15}
    assert list(tmp_path.rglob("*.spool")) == []
