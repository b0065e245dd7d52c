import os
import subprocess
import sys

import pytest

from mercer.io import _atomic
from mercer.io._atomic import atomic_write

KILLED = """
import os, runpy, sys
with runpy.run_path(sys.argv[1])["atomic_write"](sys.argv[2]) as file:
    file.write(b"half")
    file.flush()
    os._exit(9)
"""


def write(path, error=None):
    with atomic_write(path) as file:
        file.write(b"new")
        if error:
            raise error


def test_a_writer_that_fails_or_dies_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write(path, KeyboardInterrupt)
    assert list(tmp_path.iterdir()) == [path]
    assert subprocess.run([sys.executable, "-c", KILLED, _atomic.__file__, path], timeout=60).returncode == 9
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
def test_links_and_permissions_are_kept(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    path.chmod(0o640)
    (link := tmp_path / "latest").symlink_to(path)
    write(link)
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, b"new", 0o640)


def test_an_error_names_the_callers_path(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "absent" / "model")
    assert caught.value.filename == str(tmp_path / "absent" / "model")
