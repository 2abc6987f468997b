"""Write MODEL.onnx beside each MODEL.tflite that tf2onnx can convert, for ONNX Runtime."""

import argparse
from pathlib import Path

import tf2onnx


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    for model in parser.parse_args().models:
        target = model.with_suffix(".onnx")
        if target.exists():
            continue
        try:
            tf2onnx.convert.from_tflite(str(model), opset=17, output_path=str(target))
        except Exception as error:  # The converter raises every kind.
            print(f"ONNX Runtime sits out {model}: {str(error)[:200]}")


if __name__ == "__main__":
    main()
