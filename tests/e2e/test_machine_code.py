"""Rules derived from machine code, against the CFI that the compiler wrote for the same code."""

import json
import subprocess

import pytest

from support import BUILD, CHECKOUT


def library(name):
    command = ["gcc", f"-print-file-name={name}"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def arm64_library(name):
    command = [CHECKOUT / "tools/sysroot", "arm64"]
    root = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    return f"{root}/usr/lib/aarch64-linux-gnu/{name}"


@pytest.mark.parametrize("find", [library, arm64_library])
@pytest.mark.parametrize("name", ["libzstd.so", "libdw.so", "libcurl.so"])
def test_rules_derived_with_the_cfi_hidden_agree_with_it(find, name):
    command = [BUILD / "survey/hide_cfi", find(name)]
    counts = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    total = sum(counts[verdict] for verdict in ["agree", "incomparable", "missing", "differ"])

    assert counts["cfi_bytes"] == 0
    assert total > 50_000
    assert counts["agree"] / total > 0.98
    assert counts["differ"] / total < 0.001
