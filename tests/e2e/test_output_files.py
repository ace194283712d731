"""Where outputs go: checked first, written whole or not at all, and given to the right person."""

import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from support.made_up import MadeUp, finish, four_events, small_profile
from support.processes import Process

PERSON, STRANGER = 4321, 4322
ONE_LINE = "app;main 1\n"


@pytest.fixture
def profile():
    return MadeUp().add(["main"])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def in_tmpfs(folder, options, setup=":"):
    """A prefix that runs a command with a file system of its own at `folder`."""
    script = f'mount -t tmpfs -o {options} none "$0" && (cd "$0" && {setup}) && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, folder]


@pytest.mark.parametrize("name", ["profile.txt", "profile", "profile.gz", ""])
def test_an_unknown_extension_is_bad_usage(profile, tmp_path, name):
    run = profile.write("good.html", name, status=2, cwd=tmp_path)
    assert ".html, .svg" in run.stderr
    assert names(tmp_path) == []


@pytest.mark.parametrize("name", ["a.folded", "a.svg", "-"])
def test_several_events_need_a_field_in_the_name(tmp_path, name):
    assert "{event}" in four_events().write(name, status=2, cwd=tmp_path).stderr


def test_the_event_field_may_be_anywhere_in_the_path(profile, tmp_path):
    (tmp_path / "cpu").mkdir()
    profile.write(tmp_path / "{event}/{event}-1.folded")
    assert (tmp_path / "cpu/cpu-1.folded").read_text() == ONE_LINE


@pytest.mark.parametrize("owner", [0, PERSON])
@pytest.mark.parametrize(
    "name, cause",
    [
        ("missing/a.html", "No such file"),
        ("folder.html", "Is a directory"),
        ("file/a.html", "Not a directory"),
        ("loop/a.html", "symbolic link"),
        ("a" * 300 + ".html", "too long"),
    ],
)
def test_an_unwritable_output_fails_at_the_start(profile, tmp_path, name, cause, owner):
    (tmp_path / "folder.html").mkdir()
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    run = profile.write(name, status=1, cwd=tmp_path, owner=owner)
    assert cause in run.stderr and "opened" not in run.stderr
    assert run.stderr.count("ebpfprof:") == 1


@pytest.mark.parametrize(
    "options, setup, cause",
    [
        ("ro", ":", "Read-only"),
        ("size=4k", "head -c 4096 /dev/zero >filler", "No space"),
        ("rw", "touch a.html b && mount --bind b a.html", "mount point"),
    ],
)
def test_an_unfit_file_system_fails_at_the_start(profile, tmp_path, options, setup, cause):
    run = profile.write(tmp_path / "a.html", status=1, prefix=in_tmpfs(tmp_path, options, setup))
    assert cause in run.stderr and "opened" not in run.stderr


def test_an_old_output_is_untouched_until_the_end_and_stays_private(profile, tmp_path):
    old = tmp_path / "a.folded"
    old.write_text("old")
    old.chmod(0o600)
    process = profile.start(old, tmp_path / "b.folded").wait_for("opened")
    assert names(tmp_path) == ["a.folded"] and old.read_text() == "old"
    finish(process)
    assert names(tmp_path) == ["a.folded", "b.folded"] and old.read_text() == ONE_LINE
    assert [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.iterdir())] == [
        0o600,
        0o644,
    ]


def test_a_full_disk_at_the_end_loses_nothing(tmp_path):
    small, spare = tmp_path / "small", tmp_path / "spare"
    small.mkdir()
    spare.mkdir()
    script = '"$@"; echo $?; ls -A "$0"; cat "$0/a.html"'
    prefix = [*in_tmpfs(small, "size=16k", "echo old >a.html"), "sh", "-c", script, small]
    run = small_profile().write(
        small / "a.html", small / "a.folded", prefix=prefix, env={"TMPDIR": spare}
    )
    assert run.stdout.split() == ["1", "a.folded", "a.html", "old"]
    assert "No space" in run.stderr
    saved = Path(re.search(r"saved \S+ as (\S+) instead", run.stderr)[1])
    assert saved.parent == spare and saved.read_text().endswith("</html>\n")


def test_a_directory_that_was_made_again_is_found(profile, tmp_path):
    folder = tmp_path / "build"
    folder.mkdir()
    process = profile.start(folder / "a.folded").wait_for("opened")
    folder.rmdir()
    folder.mkdir()
    finish(process)
    assert (folder / "a.folded").read_text() == ONE_LINE


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_under_sudo_a_link_is_replaced_and_its_target_left_alone(profile, tmp_path, link):
    precious, output = tmp_path / "precious", tmp_path / "a.folded"
    precious.write_text("precious")
    process = profile.start(output, owner=PERSON).wait_for("opened")
    link(precious, output)
    finish(process)
    assert (precious.read_text(), precious.stat().st_uid) == ("precious", 0)
    assert (output.lstat().st_uid, output.lstat().st_gid) == (PERSON, PERSON)
    assert output.read_text() == ONE_LINE


@pytest.mark.parametrize("link_owner, status", [(0, 0), (PERSON, 0), (STRANGER, 1)])
def test_under_sudo_a_strangers_link_to_a_directory_is_refused(
    profile, tmp_path, link_owner, status
):
    (tmp_path / "real").mkdir()
    (tmp_path / "inner").symlink_to(tmp_path / "real")
    (tmp_path / "outer").symlink_to("./inner/")
    os.lchown(tmp_path / "inner", link_owner, link_owner)
    profile.write(tmp_path / "outer/a.folded", owner=PERSON, status=status)
    assert names(tmp_path / "real") == ([] if status else ["a.folded"])


def test_a_directory_swapped_for_a_link_does_not_lead_the_output_away(profile, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious").mkdir()
    process = profile.start(tmp_path / "out/a.folded", owner=PERSON).wait_for("opened")
    (tmp_path / "out").rename(tmp_path / "moved")
    (tmp_path / "out").symlink_to("precious")
    finish(process)
    assert (names(tmp_path / "precious"), names(tmp_path / "moved")) == ([], ["a.folded"])


def test_a_fifo_gets_the_output_and_stays_a_fifo(tmp_path):
    fifo = tmp_path / "a.folded"
    os.mkfifo(fifo)
    # More than a pipe holds.
    process = MadeUp().add(["descend"] * 16_000).start(fifo).wait_for("opened")
    reader = Process("cat", fifo)
    finish(process)
    assert reader.wait() == 0 and reader.stdout == "app" + ";descend" * 16_000 + " 1\n"
    assert fifo.is_fifo()


def test_a_reader_of_stdout_that_leaves_costs_no_other_output(profile, tmp_path):
    with subprocess.Popen(["true"], stdin=subprocess.PIPE) as reader:
        reader.wait()
        profile.write("-", tmp_path / "a.folded", stdout=reader.stdin)
    assert (tmp_path / "a.folded").read_text() == ONE_LINE
