import os
import sys
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / name) for name in ("litert", "onnx")]


def pytest_report_header():
    return f"NEURUN_TEST_SEED={os.environ.get('NEURUN_TEST_SEED', '0')}"
