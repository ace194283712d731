"""What the backends behind OTLP need of it. `make test-backends` has those that can be built."""

import hashlib
import time
from collections import Counter

import pytest

from support import build, profile
from support.backends import NO_PROXIES, SECOND, Driver, Gateway, Intake, Reply, replies, sample

OFFCPU, ALLOC, INUSE = 1, 2, 3
DEPTH_LIMIT = 1
MIB = 2**20


def upload(intake, folder, *samples, **config):
    driver = Driver(f"otlp={intake.url}", spool_dir=folder, **config)
    metrics = driver.submit(*samples).finish()
    intake.settle()
    return driver.start, metrics


def test_each_tick_and_wait_has_its_time_and_memory_that_of_the_interval(tmp_path):
    intake = Intake()
    start, _ = upload(
        intake,
        tmp_path,
        sample("spin", count=3, tid=1, moments=[[100, 1, 1], [250, 2, 2]]),
        sample("spin", count=1, tid=2, moments=[[900, 1, 1]]),
        sample("late", moments=[[SECOND + 5, 1, 1]]),
        sample("wait", event=OFFCPU, value=70, moments=[[-50, 0, 30], [400, 1, 40]]),
        sample("new", event=ALLOC, count=2, value=48, moments=[[7, 1, 16], [8, 1, 32]]),
    )
    received = [
        (found["stack"][0], sorted(t - start for t in found["times"]), found.get("amounts"))
        for found in intake.samples("otlp")
    ]
    assert sorted(received) == [
        ("late", [SECOND - 1], None),
        ("new", [0], [2]),
        ("new", [0], [48]),
        ("spin", [100, 250, 250, 900], None),
        ("wait", [0, 400], [30, 40]),
    ]


def test_a_sample_with_more_times_than_fit_a_request_keeps_them_all(tmp_path):
    intake = Intake()
    # Later parts claim to start some milliseconds later, so these are in the second half.
    times = range(SECOND // 2, SECOND, SECOND // 10_000)
    waits = [[at, 1, 2**40 + at] for at in times]
    start, _ = upload(
        intake,
        tmp_path,
        sample("spin", count=3 * len(times), moments=[[at, 3, 3] for at in times]),
        sample("wait", event=OFFCPU, moments=waits),
        options=["otlp.max-size=16K"],
    )
    assert max(record["size"] for record in intake.records("otlp")) <= 16 * 1024
    received = {"spin": Counter(), "wait": Counter()}
    for found in intake.samples("otlp"):
        amounts = found.get("amounts", [1] * len(found["times"]))
        for at, amount in zip(found["times"], amounts, strict=True):
            received[found["stack"][0]][at - start] += amount
    assert received == {"spin": dict.fromkeys(times, 3), "wait": {at: n for at, _, n in waits}}


def test_a_real_run_has_the_times_of_its_samples_and_the_hash_of_its_program(tmp_path):
    intake, program = Intake(), build("matrix/shapes.c", "-static")
    before = time.time_ns()
    options = "--upload", f"otlp={intake.url}", "--spool-dir", tmp_path
    run = profile(*options, "-F", 997, "--", program, 200, env=NO_PROXIES)
    times = [at for found in intake.settle().samples("otlp") for at in found["times"]]
    assert len(times) == run.stacks.total
    assert before < min(times) < max(times) < time.time_ns()
    assert len(set(times)) > len(times) / 2
    content = program.read_bytes()
    digest = hashlib.sha256(content[:4096] + content[-4096:] + len(content).to_bytes(8, "big"))
    frames = [
        found["frames"]["main"] for found in intake.profiles("otlp") if "main" in found["frames"]
    ]
    assert frames[0].split()[-2] == digest.hexdigest()[:32]


def test_every_frame_has_a_conventional_type(tmp_path):
    intake = Intake()
    runtimes = ["Julia", "LLVM", "Python", "Ruby", "PHP", "Perl", "no such runtime"]
    stack = [{"name": name, "runtime": name} for name in runtimes] + [{"name": "[missing frames]"}]
    upload(intake, tmp_path, sample(*stack, reason=DEPTH_LIMIT), sample())
    (received,) = intake.profiles("otlp")
    assert {name: text.split()[-1] for name, text in received["frames"].items()} == {
        **dict.fromkeys(["[missing frames]", "[truncated: depth-limit]", "[no stack]"], "native"),
        **dict.fromkeys(runtimes, "native"),
        "Python": "cpython",
        "Ruby": "ruby",
        "PHP": "php",
        "Perl": "perl",
    }


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("version", ["2.0", "2.2"])
def test_pyroscope_stores_each_sample_once_under_grafanas_types_though_it_refuses_some(
    version, protocol, tmp_path, public_path
):
    intake = Intake("-otlp-is-pyroscope", version, "-refuse-every", 7, "-grpc", public_path)
    url = f"unix://{public_path}/collector" if protocol == "grpc" else intake.url
    events = [
        {"count": 2},
        {"event": OFFCPU, "moments": [[1, 1, 30], [2, 1, 40]]},
        {"event": ALLOC, "count": 5, "value": 5000},
        {"event": INUSE, "count": 6, "value": 60000},
    ]
    samples = [sample("f", process=name, **event) for name in "ab" for event in events]
    driver = Driver(f"otlp={url}", spool_dir=tmp_path, options=[f"otlp.protocol={protocol}"])
    metrics = driver.submit(*samples).finish()
    totals = Counter()
    for found in intake.settle().profiles("otlp"):
        for one in found["samples"]:
            ((column, value),) = one["values"].items()
            name = ":".join([one["labels"]["__name__"], column, found["period_type"]])
            totals[name.replace("/", ":")] += value
    assert totals == {
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds": 4 * SECOND // 100,
        "off_cpu:off_cpu:nanoseconds::": 140,
        "memory:alloc_objects:count:space:bytes": 10,
        "memory:alloc_space:bytes:space:bytes": 10000,
        "memory:inuse_objects:count:space:bytes": 12,
        "memory:inuse_space:bytes:space:bytes": 120000,
    }
    assert metrics["upload_retries", "otlp"] == 1


def test_requests_fit_pyroscopes_burst_though_it_copies_each_samples_mappings(tmp_path):
    intake = Intake("-otlp-is-pyroscope", "2.2")
    libraries = [f"f@/lib/{n}.so" for n in range(60)]
    samples = [sample(f"leaf{n}", *libraries) for n in range(1500)]
    upload(intake, tmp_path, *samples, options=["otlp.rate=64M"])
    sizes = [record["size"] for record in intake.records("otlp")]
    assert max(sizes) <= MIB < sum(sizes) / 2
    assert intake.totals("otlp", column="cpu/nanoseconds").total() == 1500 * SECOND // 100


def test_very_many_processes_share_their_workloads_requests_and_keep_their_labels(tmp_path):
    intake = Intake()
    samples = [sample("f", service=f"s{n % 2}", process=f"p{n}", pid=n + 1) for n in range(300)]
    _, metrics = upload(intake, tmp_path, *samples, split_by_pid=1)
    assert metrics["uploads", "otlp"] == 2
    keys = "service.name", "process.executable.name", "process.pid"
    assert intake.totals("otlp", lambda found: tuple(map(found["labels"].get, keys))) == {
        (f"s{n % 2}", f"p{n}", str(n + 1)): 1 for n in range(300)
    }


def test_a_tick_names_its_process_and_one_has_two_attributes_for_pyroscope_1_19_to_refuse(tmp_path):
    """It would take a lone attribute's index for the count."""
    intake = Intake()
    upload(intake, tmp_path, sample("f", process="a"), sample("g", process="a"))
    (received,) = intake.profiles("otlp")
    assert [found["labels"] for found in received["samples"]] == [
        {"process.executable.name": "a", "thread.name": ""},
        {"process.executable.name": "a"},
    ]


def test_without_pyroscope_one_request_has_all_profiles_and_whole_stacks(tmp_path):
    intake = Intake()
    events = [{"moments": [[5, 1, 1]]}, {"event": ALLOC, "count": 2, "value": 48}]
    samples = [sample("f", process=f"p{n}", **event) for n in range(300) for event in events]
    deep = sample(*["f"] * 2000, process="deep", moments=[[5, 1, 1]])
    start, metrics = upload(intake, tmp_path, *samples, deep, options=["otlp.pyroscope=false"])
    assert metrics["uploads", "otlp"] == 1
    received = {
        (found["labels"]["process.executable.name"], *one["values"].items()): (
            len(one["stack"]),
            one["times"][0] - start,
        )
        for found in intake.profiles("otlp")
        for one in found["samples"]
        if found["period"] and "__name__" not in one["labels"]
    }
    columns = {("samples/count", 1): 5, ("allocated_objects/count", 2): 0}
    columns["allocated_space/bytes", 48] = 0
    assert received == {("deep", ("samples/count", 1)): (2000, 5)} | {
        (f"p{n}", column): (1, at) for n in range(300) for column, at in columns.items()
    }


def test_without_pyroscope_a_limit_that_is_given_holds(tmp_path):
    intake = Intake()
    samples = [sample("f", service=f"s{n}", event=ALLOC, count=2, value=48) for n in range(100)]
    options = ["otlp.max-size=16K", "otlp.pyroscope=false"]
    upload(intake, tmp_path, *samples, options=options, labels=["note=" + "x" * 900])
    assert max(record["size"] for record in intake.records("otlp")) <= 16 * 1024
    assert intake.totals("otlp", column="allocated_space/bytes").total() == 4800


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (400, "proto: wrong wireType = 2 for field LinkIndex", "Collector 0.148 or later"),
        (503, 'expected sampling type of  [["samples","count"]]', "takes only CPU profiles"),
        (400, "sample values length mismatch 2 1", "Pyroscope before 1.20"),
        (400, "too old to ingest", "too old to ingest)\n"),
    ],
)
def test_a_refusal_is_explained_if_its_words_are_known(status, message, advice, tmp_path):
    body = b"\x08\x03\x12" + bytes([len(message)]) + message.encode()
    with Gateway(None, replies(Reply(status, body))).listen() as gateway:
        driver = Driver(f"otlp={gateway.url}", spool_dir=tmp_path)
        assert driver.submit(sample("f")).finish(3)["uploads_dropped", "rejected"] == 1
    assert f"HTTP {status}: {message}" in driver.stderr
    assert advice in driver.stderr
