import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def build():
    return Path(os.environ.get("NEURUN_TEST_BUILD", ROOT / "build"))


@pytest.fixture
def digits():
    return ROOT / "examples" / "digits"


@pytest.fixture
def shared_models():
    folder = ROOT.parent / "shared" / "models"
    if not folder.exists() and "CI" not in os.environ:
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def write(tmp_path):
    """Puts bytes in a file, and gives its path."""

    def write_file(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write_file


@pytest.fixture
def cli(build, tmp_path):
    """Runs the program, checks its exit status, and gives its output, or else its complaint."""

    def run(*words, status=0, **variables):
        command = [build.resolve() / "bin" / "neurun", *map(str, words)]
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | variables
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run
