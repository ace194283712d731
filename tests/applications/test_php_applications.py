"""Debian's builds of PHP, and a site under FPM and Apache, whose workers come and go."""

import http.client
import json
import shutil
import socket
import subprocess
from functools import partial
from pathlib import Path

import pytest

from guests import debian
from support import BUILD, WORKLOADS, Profiler, build
from support.chance import statistical
from support.interpreters import read_samples
from support.paths import public_folder
from support.processes import Process

FPM = "/usr/sbin/php-fpm8.2"
POOL = """[global]
error_log = {folder}/log
[site]
listen = {folder}/socket
pm = static
pm.max_children = 2
pm.max_requests = 20
"""

MODULES = "/usr/lib/apache2/modules"
APACHE = """LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule php_module {modules}/libphp8.2.so
ServerName localhost
Listen 127.0.0.1:{port}
User nobody
Group nogroup
PidFile {folder}/pid
ErrorLog "|/bin/cat"
DocumentRoot {folder}
SetHandler application/x-httpd-php
PHPIniDir {folder}
StartServers 2
MaxConnectionsPerChild 20
"""


def ask_fpm(folder, query):
    variables = {"REQUEST_METHOD": "GET", "QUERY_STRING": query}
    variables["SCRIPT_FILENAME"] = str(WORKLOADS / "php/site.php")
    command = ["/usr/bin/cgi-fcgi", "-bind", "-connect", folder / "socket"]
    return subprocess.check_output(command, env=variables, stdin=subprocess.DEVNULL, text=True)


def ask_apache(port, query):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", f"/site.php?{query}", headers={"Connection": "close"})
    with connection.getresponse() as response:
        return response.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def assert_offsets_agree(program, include, *flags):
    folders = [f"-I{include / each}" for each in ("", "main", "Zend", "TSRM")]
    layout = build("php/layout.c", "-w", "-D_GNU_SOURCE", *folders, *flags)
    theirs = subprocess.check_output([layout])
    ours = subprocess.check_output([BUILD / "drivers/php_layout", program])
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def assert_site_agrees(server, ready, request, file):
    try:
        server.wait_for(ready)
        truth = json.loads(request("truth").partition("truth ")[2])
        profiler = Profiler("-F", 1999, "--no-inline", "-o", file, "-p", server.pid)
        for _ in range(150):
            assert "Item &lt;299&gt;" in request("")
        run = profiler.stop()
    finally:
        server.popen.terminate()
        server.wait()
    samples = read_samples(file)
    whole = [sample for sample in samples if not sample.truncated]
    busy = [each for each in whole if "Site\\Page::price" in [f.name for f in each.frames]]
    assert all(sample.interpreted[:-1] == truth for sample in busy)
    assert run.stats["interpreted_unnamed"] == 0
    with statistical():
        total = sum(sample.count for sample in samples)
        assert sum(sample.count for sample in whole) >= 0.99 * total
        assert sum(sample.count for sample in busy) >= max(100, total / 2)


@pytest.mark.parametrize("program", [FPM, f"{MODULES}/libphp8.2.so"], ids=["fpm", "apache"])
def test_the_offsets_are_those_of_debian_12s_headers(program):
    include = subprocess.check_output(["php-config8.2", "--include-dir"], text=True)
    assert_offsets_agree(program, Path(include.strip()))


@pytest.mark.parametrize("flags", [[], ["-DZTS"]], ids=["nts", "zts"])
def test_the_offsets_are_those_of_debian_13s_headers(flags):
    root = debian.unpack("php-8.4", debian.SUITES["13"], debian.HOST_ARCHITECTURE, ["php8.4-dev"])
    (include,) = (root / "usr/include/php").iterdir()
    assert_offsets_agree(root / "usr/bin/php8.4", include, *flags)


@pytest.mark.parametrize("flags", [[], ["-dzend_extension=opcache"]], ids=["plain", "opcache"])
def test_a_site_under_fpm_agrees_with_its_own_backtrace(tmp_path, flags):
    (tmp_path / "pool.conf").write_text(POOL.format(folder=tmp_path))
    flags = [*flags, "-dopcache.file_update_protection=0", "-y", tmp_path / "pool.conf"]
    server = Process(FPM, "-n", "--nodaemonize", "--force-stderr", "-R", *flags)
    request = partial(ask_fpm, tmp_path)
    assert_site_agrees(server, "ready to handle connections", request, tmp_path / "cpu.pb.gz")


@pytest.mark.parametrize("settings", ["", "zend_extension=opcache"], ids=["plain", "opcache"])
def test_a_site_under_apache_agrees_with_its_own_backtrace(tmp_path, settings):
    port = free_port()
    with public_folder() as folder:
        for name in ("site.php", "truth.php"):
            shutil.copy(WORKLOADS / "php" / name, folder)
        (folder / "php.ini").write_text(f"{settings}\nopcache.file_update_protection=0\n")
        (folder / "conf").write_text(APACHE.format(modules=MODULES, port=port, folder=folder))
        command = ["/usr/sbin/apache2", "-DFOREGROUND", "-f", folder / "conf"]
        server = Process(*command, env={"PHP_INI_SCAN_DIR": ""})
        request = partial(ask_apache, port)
        assert_site_agrees(server, "resuming normal operations", request, tmp_path / "cpu.pb.gz")
