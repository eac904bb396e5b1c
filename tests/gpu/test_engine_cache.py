import errno
import os

from edgeweed.backends.engine_cache import CacheFile


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, caplog):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    file = CacheFile(tmp_path / "a.engine")
    file.write(b"old")
    monkeypatch.setattr(os, "fsync", full)
    file.write(b"new")
    assert file.read() == b"old"
    assert list(tmp_path.iterdir()) == [file.path]
    assert "No space left" in caplog.text


def test_a_folder_that_cannot_be_made_is_only_a_warning(tmp_path, caplog):
    (tmp_path / "engines").touch()
    file = CacheFile(tmp_path / "engines" / "a.engine")
    file.write(b"plan")
    assert file.read() == b""
    assert "cannot write" in caplog.text


def test_an_engine_copied_to_another_models_name_is_not_used(tmp_path):
    CacheFile(tmp_path / "a.engine").write(b"plan")
    assert CacheFile((tmp_path / "a.engine").rename(tmp_path / "b.engine")).read() == b""
