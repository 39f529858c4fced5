import errno
import sys

import pytest

from symverify.errors import UsageError
from symverify.utils.atomic_io import OutputFile, check_outputs, write_json
from symverify.utils.jsonl_log import RecordLog

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs flock and symbolic links")


@pytest.mark.parametrize("exists", [False, True])
def test_the_lock_holds_before_during_and_after_a_replacement(tmp_path, exists):
    path, link = tmp_path / "out", tmp_path / "link"
    link.symlink_to(path)
    if exists:
        path.write_text("old")

    def assert_locked():
        for name in (path, link):
            with pytest.raises(UsageError, match="another run is writing"):
                OutputFile(name, overwrite=True).acquire()

    with OutputFile(path, overwrite=True) as output:
        assert_locked()
        with output.open_replacement() as stream:
            stream.write(b"new")
            assert_locked()
        assert_locked()
        output.append(b"er")
    assert (path.read_text(), sorted(tmp_path.iterdir())) == ("newer", [link, path])
    write_json(path, 1)
    assert path.read_text() == "1\n"


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with (
        pytest.raises(OSError) as raised,
        OutputFile(path, overwrite=True) as output,
        output.open_replacement() as stream,
    ):
        stream.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (raised.value.filename, path.read_text(), list(tmp_path.iterdir())) == (str(path), "old", [path])


def test_replacing_follows_a_link_keeps_permissions_and_reuses_a_stale_partial_file(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    (tmp_path / "out.symverify-partial").write_text("left by a killed run")
    write_json(link, [])
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "[]\n", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, path]


@pytest.mark.parametrize("make_link", ["symlink_to", "hardlink_to"])
def test_links_do_not_hide_an_input_or_another_output(tmp_path, make_link):
    path, link = tmp_path / "data", tmp_path / "link"
    path.touch()
    getattr(link, make_link)(path)
    with pytest.raises(UsageError, match="replace the input"):
        check_outputs([link], [path])
    with pytest.raises(UsageError, match="refer to the same file"):
        check_outputs([link, path])


def test_a_log_recovers_from_a_failed_append_and_refuses_one_after_close(tmp_path, monkeypatch):
    path, append = tmp_path / "log", OutputFile.append

    def append_half(output, content, offset):
        append(output, content[: len(content) // 2], offset)
        raise OSError(errno.ENOSPC, "No space left on device")

    with RecordLog(path, version=1) as log:
        log.add({"index": 0})
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(OutputFile, "append", append_half)
            log.add({"index": 1})
        log.add({"index": 2})
    with pytest.raises(ValueError, match="closed"):
        log.add({"index": 3})
    assert [record["index"] for record in RecordLog(path, version=1).read()] == [0, 2]
