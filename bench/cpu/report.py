"""Print the tables of docs/performance.md from a folder of measurements, and draw its chart."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import geometric_mean
from typing import Any

REAL_SET = (
    "basic_pitch_float",
    "deeplabv3_mnv2_dm05_quant",
    "face_detection_short_range",
    "mobilenet_v2_1.0_224_quant",
    "movenet_lightning_int8",
    "selfie_segmentation",
    "ssd_mobilenet_v1_coco_quant",
    "tf2_mobilenet_v2_1.0_224_ptq",
    "tiny_kws_int8",
)
PEERS = {"litert": "LiteRT", "openvino": "OpenVINO", "onnxruntime": "ONNX Runtime"}

Row = dict[str, Any]


@dataclass
class Measurements:
    race: dict[tuple[str, int, str], Row]
    variants: dict[str, Row]
    sets: dict[str, list[str]]

    @staticmethod
    def read(folder: Path) -> "Measurements":
        race = json.loads((folder / "race.json").read_text())
        names = list(dict.fromkeys(row["model"] for row in race))
        zoo = [name for name in names if (folder / "zoo" / f"{name}.tflite").exists()]
        sets = {
            "Zoo": zoo,
            "Real set": [name for name in names if name in REAL_SET],
            "Other real models": [name for name in names if name not in (*zoo, *REAL_SET)],
        }
        return Measurements(
            {(row["model"], row["threads"], row["engine"]): row for row in race},
            json.loads((folder / "variants.json").read_text()),
            {title: members for title, members in sets.items() if members},
        )

    @property
    def threads(self) -> tuple[int, int]:
        return 1, max(threads for _, threads, _ in self.race)

    def speedup(self, name: str, threads: int) -> float:
        return float(self.race[name, threads, "neurun"]["speedup"])


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print()


def print_set(data: Measurements, title: str, names: list[str]) -> None:
    def ratios(name: str) -> list[float]:
        return [data.speedup(name, threads) for threads in data.threads]

    def cells(name: str) -> list[str]:
        rows = [data.race.get((name, 1, engine)) for engine in ("neurun", *PEERS)]
        share = data.variants[name]["share_of_peak"]
        return [
            name,
            *(f"{row['ms']:.3g}" if row else "" for row in rows),
            f"{share:.0%}" if share else "",
            *(f"{ratio:.2f}" for ratio in ratios(name)),
        ]

    means = [
        f"**{geometric_mean(column):.2f}**" for column in zip(*map(ratios, names), strict=True)
    ]
    header = [
        "Model",
        "neurun, ms",
        *PEERS.values(),
        "Of peak",
        "Speedup",
        f"{data.threads[1]} threads",
    ]
    print_table(title, header, [*map(cells, names), ["**Geometric mean**", *[""] * 5, *means]])


def print_variants(data: Measurements) -> None:
    print_table(
        "Accuracy and bf16",
        ["Model", "Error", "Speedup with bf16", "Error with bf16"],
        (
            [
                name,
                f"{data.race[name, 1, 'neurun']['error']:.0e}",
                f"{row['bf16_speedup']:.2f}",
                f"{row['bf16_error']:.0e}",
            ]
            for name, row in data.variants.items()
            if "bf16_error" in row
        ),
    )


def draw_chart(data: Measurements) -> str:
    """Bars from 1, on a logarithmic axis, so that a loss is as long as the same gain."""
    left, octave, line, colours = 330, 170, 20, ("#1f6feb", "#f0883e")
    shapes = []

    def place(speedup: float) -> float:
        return left + octave * math.log2(speedup)

    def write(x: float, y: float, text: str, style: str = "") -> None:
        shapes.append(f'<text x="{x:.0f}" y="{y}" {style}>{escape(text)}</text>')

    write(10, 20, "Speedup over the fastest of LiteRT, OpenVINO and ONNX Runtime", 'font-size="14"')
    for index, legend in enumerate(("1 thread", f"{data.threads[1]} threads")):
        write(560 + 80 * index, 20, f"\u25a0 {legend}", f'fill="{colours[index]}"')
    y = 40
    for title, names in list(data.sets.items())[:2]:
        write(10, y + 14, title, 'font-weight="bold"')
        for name in names:
            y += line
            write(20, y + 12, name)
            for index, threads in enumerate(data.threads):
                start, end = sorted((place(1), place(data.speedup(name, threads))))
                shapes.append(
                    f'<rect x="{start:.1f}" y="{y + 8 * index}" width="{end - start:.1f}" '
                    f'height="7" fill="{colours[index]}"/>'
                )
        y += 2 * line
    for tick in (0.8, 1, 1.5, 2, 3, 4):
        opacity = 1 if tick == 1 else 0.2
        shapes.append(
            f'<path d="M{place(tick):.0f} 50V{y - 14}" stroke="#000" opacity="{opacity}"/>'
        )
        write(place(tick), y, f"{tick}\u00d7", 'text-anchor="middle"')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{y + 12}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    data = Measurements.read(folder)
    for title, names in data.sets.items():
        print_set(data, title, names)
    print_variants(data)
    (folder / "speedup.svg").write_text(draw_chart(data), encoding="utf-8")


if __name__ == "__main__":
    main()
