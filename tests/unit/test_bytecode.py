"""The controller's cache of compiled code never stands in for other source, and is never needed."""

import os
import sys

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._ansible import bytecode


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(bytecode, "_DIRECTORY", tmp_path / "home/cache")
    (tmp_path / "module.py").write_text("value = 1")
    return tmp_path / "module.py"


def value_of(source):
    names = {}
    exec(bytecode._CodeLoader("module", str(source)).get_code("module"), names)
    return names["value"]


def test_a_file_is_compiled_once(source, monkeypatch):
    assert value_of(source) == 1
    monkeypatch.setattr(bytecode._CodeLoader, "source_to_code", None)
    assert value_of(source) == 1


def test_new_source_of_the_same_size_and_time_is_compiled(source):
    before = source.stat()
    value_of(source)
    source.write_text("value = 2")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert value_of(source) == 2


@pytest.mark.parametrize("kept", [0, 8, 20])
def test_a_cache_that_was_cut_short_is_written_again(source, kept):
    value_of(source)
    cached = bytecode._DIRECTORY / "module"
    cached.write_bytes(cached.read_bytes()[:kept])
    assert value_of(source) == 1 and cached.stat().st_size > 20


def test_a_home_that_cannot_be_written_does_no_harm(source):
    bytecode._DIRECTORY.parent.write_text("a file is in the way")
    assert value_of(source) == 1


def test_the_rest_of_the_process_imports_as_before():
    assert bytecode._CodeFinder not in sys.meta_path
