"""Linux's perf, as people use it where there are no frame pointers."""

from pathlib import Path

from .setting import Setting, Word


def data_file(setting: Setting) -> Path:
    return setting.scratch / "perf.data"


def command(setting: Setting, *arguments: Word) -> list[Word]:
    """Its cache of binaries goes with the scratch folder, not into the home folder."""
    return ["perf", "--buildid-dir", setting.scratch / "perf-cache", *arguments]


def record(setting: Setting, *arguments: Word) -> list[Word]:
    data_file(setting).unlink(missing_ok=True)
    return command(setting, "record", "-q", "-o", data_file(setting), *arguments)


def record_dwarf(setting: Setting, frequency: int, *profiled: Word) -> list[Word]:
    options: list[Word] = ["-e", "cpu-clock", "-F", frequency, "--call-graph", "dwarf"]
    return record(setting, *options, "--", *profiled)


def script(setting: Setting, *arguments: Word) -> list[Word]:
    return command(setting, "script", "-i", data_file(setting), *arguments)
