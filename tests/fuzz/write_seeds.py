"""Write the model fuzzer's first inputs to a folder: the generated cases, and small real files."""

import importlib
import io
import sys
import zipfile
from pathlib import Path

import onnx_seeds

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "models"
LARGEST = 64 * 1024


def generated():
    sys.path.insert(0, str(ROOT / "tests" / "litert"))
    for case in importlib.import_module("harness").all_cases():
        yield (model := case.generate(0).model.to_bytes())
    yield importlib.import_module("bundles").with_everything(model)


def zipped(package):
    """Stored without compression, so that mutations reach the files inside."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in sorted(package.rglob("*")):
            archive.write(path, path.relative_to(package))
    return content.getvalue()


def real():
    for pattern in ("*.tflite", "*.circle"):
        yield from (path.read_bytes() for path in sorted(SHARED.rglob(pattern)))
    yield from (zipped(path.parents[1]) for path in sorted(SHARED.rglob("MANIFEST")))


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate([*generated(), *real(), *onnx_seeds.seeds()]):
        if len(content) <= LARGEST:
            (folder / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main()
