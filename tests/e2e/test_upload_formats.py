"""What each backend receives, as its own parser reads it."""

from collections import Counter

import pytest

from support.backends import KINDS, SECOND, SERVICE, Driver, Intake, sample

OFFCPU, ALLOC, INUSE, RSS, FAULTS = 1, 2, 3, 4, 5
SLEEPING, DISK = 1, 2
DEPTH_LIMIT = 1
CONTAINER_ID = "c0ffee" * 10 + "beef"
POD = {"container_id": CONTAINER_ID, "container": "web", "pod": "shop-1", "namespace": "prod"}

each_backend = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def intake():
    return Intake()


@pytest.fixture
def upload(intake, tmp_path):
    def run(kind, *samples, **config):
        driver = Driver(f"{kind}={intake.url}", spool_dir=tmp_path, **config)
        metrics = driver.submit(*samples).finish()
        intake.settle()
        return metrics

    return run


def test_three_backends_at_once_get_every_interval_with_its_stacks_and_times(intake, tmp_path):
    driver = Driver(*(f"{kind}={intake.url}" for kind in KINDS), spool_dir=tmp_path)
    for _ in range(3):
        driver.submit(
            sample("k:read", "leaf|caller", "main", count=7),
            sample("j:script", "main", count=2, reason=DEPTH_LIMIT),
            sample(count=1),
        )
    metrics = driver.finish()
    intake.settle()
    for kind in KINDS:
        assert intake.totals(kind, lambda found: ";".join(found["stack"])) == {
            "k:read;leaf;caller;main": 21,
            "j:script;main;[truncated: depth-limit]": 6,
            "[no stack]": 3,
        }
        profiles = intake.profiles(kind)
        assert sorted((p["start"] - driver.start, p["duration"]) for p in profiles) == [
            (n * SECOND, SECOND) for n in range(3)
        ]
        assert profiles[0]["period"] == SECOND // 100
        assert profiles[0]["frames"]["caller"].startswith("app.c:6 0x100b /bin/app abcd")
        assert metrics["uploads", kind] == 3
    frames = intake.profiles("otlp")[0]["frames"]
    types = [frames[name].split()[-1] for name in ("k:read", "main", "j:script")]
    assert types == ["kernel", "native", "v8js"]
    assert list(tmp_path.rglob("*.spool")) == []


EVENT_TOTALS = {
    "pyroscope": {
        "samples/count": 2,
        "cpu/nanoseconds": 20,
        "off_cpu/nanoseconds": 700,
        "alloc_objects/count": 5,
        "alloc_space/bytes": 5000,
        "inuse_objects/count": 6,
        "inuse_space/bytes": 60000,
    },
    "datadog": {
        "cpu-samples/count": 2,
        "cpu-time/nanoseconds": 20,
        "wall-time/nanoseconds": 720,
        "alloc-samples/count": 5,
        "alloc-space/bytes": 5000,
        "inuse-objects/count": 6,
        "inuse-space/bytes": 60000,
    },
    "otlp": {
        "samples/count": 2,
        "off_cpu/nanoseconds": 700,
        "alloc_objects/count": 5,
        "alloc_space/bytes": 5000,
        "inuse_objects/count": 6,
        "inuse_space/bytes": 60000,
    },
}


@each_backend
def test_growth_and_faults_arrive_under_types_that_the_backend_knows(intake, upload, kind):
    upload(
        kind,
        sample("k:[anonymous]", "leak", event=RSS, count=32, value=131072),
        sample("k:[minor fault]", "leak", event=FAULTS, count=3, value=7),
    )
    totals = Counter()
    for found in intake.samples(kind):
        totals.update(found["values"])
    if kind == "datadog":
        assert totals == {"inuse-space/bytes": 131072, "tracepoint/events": 7}
    else:
        growth = {"rss_pages/count": 32, "rss_space/bytes": 131072}
        assert totals == growth | {"fault_samples/count": 3, "faults/count": 7}


@each_backend
def test_every_event_arrives_under_the_backends_own_types(intake, upload, kind):
    upload(
        kind,
        sample("spin", count=2, value=20),
        sample("wait", event=OFFCPU, state=SLEEPING, count=3, value=300),
        sample("wait", event=OFFCPU, state=DISK, count=4, value=400),
        sample("malloc", event=ALLOC, count=5, value=5000),
        sample("malloc", event=INUSE, count=6, value=60000),
    )
    totals = Counter()
    for found in intake.samples(kind):
        totals.update(found["values"])
    assert totals == EVENT_TOTALS[kind]
    label = "thread.state" if kind == "otlp" else "state"
    states = {s["labels"][label] for s in intake.samples(kind) if s["stack"] == ["wait"]}
    assert len(states) == 2
    assert "sleeping" in states


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("pyroscope", "host container_id container pod namespace process team_name"),
        (
            "datadog",
            "host container_id kube_container_name pod_name kube_namespace process_name team.name",
        ),
        (
            "otlp",
            "host.name container.id k8s.container.name k8s.pod.name k8s.namespace.name "
            "process.executable.name team.name",
        ),
    ],
)
def test_each_workload_has_its_own_service_and_labels(intake, upload, kind, names):
    samples = sample("a", **POD), sample("b", service="sshd", unit="ssh.service")
    upload(kind, *samples, labels=["team.name=red", "host=node-7"])
    labels = {found["stack"][0]: found["labels"] for found in intake.samples(kind)}
    values = ["node-7", CONTAINER_ID, "web", "shop-1", "prod", "app", "red"]
    assert [labels["a"][name] for name in names.split()] == values
    assert (labels["a"][SERVICE[kind]], labels["b"][SERVICE[kind]]) == ("shop", "sshd")
    assert "ssh.service" in labels["b"].values()
    assert "shop-1" not in labels["b"].values()


@each_backend
def test_the_service_option_puts_all_workloads_under_one_name(intake, upload, kind):
    environment = {"DD_SERVICE": "loses", "OTEL_SERVICE_NAME": "loses"}
    upload(kind, sample("a"), sample("a", service="other"), service="given", env=environment)
    assert intake.totals(kind, lambda found: found["labels"][SERVICE[kind]]) == {"given": 2}


@pytest.mark.parametrize(
    ("kind", "split", "expected"),
    [
        ("pyroscope", {}, set()),
        ("pyroscope", {"split_by_pid": 1}, {"4321"}),
        ("pyroscope", {"split_by_thread": 1}, {"worker", "4322", "4323"}),
        ("otlp", {}, set()),
        ("otlp", {"split_by_pid": 1, "split_by_thread": 1}, {"4321", "worker", "4322", "4323"}),
        ("datadog", {}, {"4321", "worker", "4322", "4323"}),
    ],
)
def test_ids_go_only_where_expected_or_asked_for(intake, upload, kind, split, expected):
    upload(kind, *(sample("a", pid=4321, tid=n, thread="worker") for n in (4322, 4323)), **split)
    values = {value for found in intake.samples(kind) for value in found["labels"].values()}
    assert values & {"4321", "worker", "4322", "4323"} == expected
    assert intake.totals(kind) == {"a": 2}


@each_backend
def test_odd_text_in_labels_is_made_acceptable(intake, upload, kind):
    odd = 'a,b:c "d"\r\né:'
    samples = sample("a", service=odd, process=odd, container_id=odd), sample("a", service="")
    upload(kind, *samples, labels=[f"note={odd}", "long=" + "é" * 3000, "empty="])
    assert intake.totals(kind) == {"a": 2}


@pytest.mark.parametrize("kind", ["pyroscope", "otlp"])
def test_pyroscope_gets_the_innermost_frames_of_a_deep_stack_and_a_mark(intake, upload, kind):
    metrics = upload(
        kind,
        sample("fits", *["f"] * 999),
        sample("over", *["f"] * 1000),
        sample("marked", *["f"] * 999, reason=DEPTH_LIMIT),
    )
    cut = ["f"] * 998 + ["[truncated: backend-limit]"]
    stacks = {found["stack"][0]: found["stack"][1:] for found in intake.samples(kind)}
    assert stacks == {"fits": ["f"] * 999, "over": cut, "marked": cut}
    assert metrics["upload_cut_stacks", kind] == 2


@pytest.mark.parametrize(("kind", "options"), [("datadog", []), ("otlp", ["otlp.max-depth=16384"])])
def test_the_other_backends_can_get_the_deepest_stack_whole(intake, upload, kind, options):
    upload(kind, sample(*["f"] * 16384), options=options)
    assert [len(found["stack"]) for found in intake.samples(kind)] == [16384]


@each_backend
def test_a_large_profile_is_split_below_the_size_limit_and_keeps_its_totals(intake, upload, kind):
    samples = [
        sample(f"function_{n}_{'x' * (n % 300)}", f"caller_{n % 7}", count=n + 1, pid=n, tid=n)
        for n in range(600)
    ]
    giant = sample(*(f"frame_{n}_{'y' * 100}" for n in range(900)))
    upload(kind, *samples, giant, options=[f"{kind}.max-size=32K"], split_by_thread=1)
    sizes = [record["size"] for record in intake.records(kind)]
    assert len(sizes) > 3
    assert max(sizes) <= 32 * 1024
    assert intake.totals(kind) == {one["stack"][0]: one["count"] for one in [*samples, giant]}
    deepest = max((found["stack"] for found in intake.samples(kind)), key=len)
    assert deepest == [*giant["stack"][: len(deepest) - 1], "[truncated: backend-limit]"]


@pytest.mark.parametrize(
    ("kind", "limit"), [*((kind, "max-size=32K") for kind in KINDS), ("pyroscope", "max-depth=99")]
)
def test_a_wait_over_a_limit_loses_its_wakers_frames_and_not_its_own(intake, upload, kind, limit):
    mark = "[woken by janitor]"
    deep = [f"frame_{n}_{'y' * 100}" for n in range(900)]
    waits = [
        sample(*waker, {"name": mark}, "look_up", "main", event=OFFCPU, state=SLEEPING)
        for waker in (["evict"], deep)
    ]
    upload(kind, *waits, options=[f"{kind}.{limit}"])
    assert {tuple(found["stack"]) for found in intake.samples(kind)} == {
        ("evict", mark, "look_up", "main"),
        (mark, "look_up", "main", "[truncated: backend-limit]"),
    }


def test_a_profile_over_pyroscopes_burst_and_sample_limits_arrives_whole(intake, upload):
    long_names = [sample(f"{n}_{'x' * 1000}") for n in range(2500)]
    many = [sample(f"a{n // 130}", f"b{n % 130}", service="many") for n in range(16900)]
    metrics = upload("pyroscope", *long_names, *many)
    assert intake.totals("pyroscope").total() == 19400
    assert metrics["upload_retries", "pyroscope"] == 0


def test_500_pods_fit_pyroscopes_defaults_and_its_slow_answers(tmp_path):
    """Unchecked, these would be 8,000 series, and take four minutes to send one by one."""
    intake = Intake("-latency", "500ms")
    driver = Driver(f"pyroscope={intake.url}", spool_dir=tmp_path, flush=100 * SECOND)
    samples = [
        sample("work", service=f"app-{pod}", pod=f"pod-{pod}", process=f"process-{n}")
        for pod in range(500)
        for n in range(8)
    ]
    metrics = driver.submit(*samples).finish()
    by_pod = intake.settle().totals("pyroscope", lambda found: found["labels"]["pod"])
    assert by_pod == {f"pod-{pod}": 8 for pod in range(500)}
    assert metrics["upload_retries", "pyroscope"] == 0
    assert driver.stderr.count("pyroscope.max-series") == 1


def test_an_idle_interval_sends_nothing(intake, upload):
    assert upload("otlp") == {}
    assert intake.profiles("otlp") == []
