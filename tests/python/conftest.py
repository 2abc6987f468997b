import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import small_models

ROOT = Path(__file__).resolve().parents[2]

# ONNX Runtime reports its use over the network unless it is told not to.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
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
        return result.stderr if status in (1, 2, 3) else result.stdout

    return run


@pytest.fixture
def python(build, tmp_path):
    def run(*words, **variables):
        variables = os.environ | {"PYTHONPATH": str(build.resolve() / "python")} | variables
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=variables)

    return run


@pytest.fixture
def cli_json(cli):
    return lambda *words, **settings: json.loads(cli(*words, "--json", **settings))


@pytest.fixture
def program():
    """Finds a program that CI installs and `make test` does not."""

    def find(name):
        if shutil.which(name) is None and "CI" not in os.environ:
            pytest.skip(f"{name} is not installed")
        return name

    return find


@pytest.fixture
def run_identity(cli, write):
    """Runs an input file through a model that changes nothing."""

    def run(type_, shape, content, *flags, status=0):
        model = write("model.tflite", small_models.identity(type_, shape))
        return cli("run", model, "--input", write("input", content), *flags, status=status)

    return run


@pytest.fixture
def fed(run_identity, tmp_path):
    """What a model gets for an input file."""

    def feed(*arguments):
        run_identity(*arguments, "--output", "out.npy")
        return np.load(tmp_path / "out.npy")

    return feed


@pytest.fixture
def result(cli_json, write):
    return lambda model, content, *flags: cli_json(
        "run", write("m", model), "-i", write("x", content), *flags
    )
