import os
import pickle
import subprocess
import sys

import lark
import pytest

import symverify as sv
from symverify.syntax import parser_cache

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME sets the cache directory only on Linux")


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield tmp_path / "symverify"
    parser_cache.get_shared_parser.cache_clear()


def can_reload_parser():
    parser_cache.get_shared_parser.cache_clear()
    return str(sv.parse("1+x")) == "1 + x"


def test_second_start_loads_the_cache(cache_directory, monkeypatch):
    assert can_reload_parser()
    assert [path.stat().st_mode & 0o777 for path in (cache_directory, *cache_directory.iterdir())] == [0o700, 0o600]
    monkeypatch.setattr(parser_cache, "build_parser", None)
    assert can_reload_parser()


def test_each_lark_version_has_its_own_cache_file(cache_directory, monkeypatch):
    assert can_reload_parser()
    monkeypatch.setattr(lark, "__version__", "0.0.0")
    loaded_files = []
    monkeypatch.setattr(pickle, "load", loaded_files.append)
    assert can_reload_parser()
    assert not loaded_files
    assert len(list(cache_directory.iterdir())) == 2


def test_corrupt_cache_is_replaced(cache_directory):
    assert can_reload_parser()
    (cache_file,) = cache_directory.iterdir()
    cache_file.write_bytes(cache_file.read_bytes()[:500])
    assert can_reload_parser()
    assert cache_file.stat().st_size > 500


def test_parser_works_without_a_writable_cache(cache_directory):
    cache_directory.write_text("not a directory")
    assert can_reload_parser()


@pytest.mark.parametrize("exposure", ["directory", "file", "owner"])
def test_a_cache_that_others_can_write_is_not_loaded(cache_directory, exposure, monkeypatch):
    assert can_reload_parser()
    (cache_file,) = cache_directory.iterdir()
    if exposure == "owner":
        monkeypatch.setattr(os, "geteuid", lambda: cache_file.stat().st_uid + 1)
    else:
        (cache_directory if exposure == "directory" else cache_file).chmod(0o777)
    loaded_files = []
    monkeypatch.setattr(pickle, "load", loaded_files.append)
    assert can_reload_parser()
    assert not loaded_files


def test_concurrent_first_starts_write_one_valid_cache_file(cache_directory, monkeypatch):
    command = [sys.executable, "-c", "import symverify; print(symverify.parse('1+x'))"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(4)]
    assert {process.communicate()[0] for process in processes} == {b"1 + x\n"}
    assert len(list(cache_directory.iterdir())) == 1
    monkeypatch.setattr(parser_cache, "build_parser", None)
    assert can_reload_parser()
