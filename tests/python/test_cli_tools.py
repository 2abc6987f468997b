"""inspect, bench and devices."""

import json
import os
import pty
import re
import subprocess
from itertools import pairwise
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import onnx_text
import pytest
import small_models
from builder import options
from sample_files import BAD_MODEL, BAD_USAGE, DIFFERS, npy

HOSTILE = '</script><img src=x onerror="alert(1)"> &lt; \\N "];\x1b[2J\u009b'
CONVOLUTION_MACS = 8 * 8 * 16 * 16 * 9


@pytest.fixture
def network(write):
    return write("network.tflite", small_models.network(HOSTILE))


def test_inspect(cli_json, network):
    found = cli_json("inspect", network, "--op-backends", "2=reference", "--shape", "3,8,8,16")
    assert found["inputs"][0]["name"] == f"{HOSTILE} 0"
    assert found["outputs"][0]["shape_signature"] == [-1, 8, 8, 16]
    assert [(s["name"], s["inputs"][0]["name"]) for s in found["signatures"]] == [(HOSTILE, "x")]
    assert found["operations"] == {"CONV_2D": 2, "RELU": 1}
    assert found["macs"] == 3 * 2 * CONVOLUTION_MACS
    assert found["memory"]["weight_bytes"] == 2 * 4 * (16 * 9 * 16 + 16)
    assert found["memory"]["arena_bytes"] >= 3 * 8 * 8 * 16 * 4
    first, _, last = found["nodes"]
    assert (first["backend"], last["backend"]) == ("cpu", "reference")
    assert "index" in last["reason"]
    assert found["steps"][last["step"]]["after"] == [first["step"]]


def test_inspect_says_why_a_node_fell_back(cli, write):
    g = small_models.graph()
    g.op("UNIQUE", [g.input("int32", [3])], ["int32", "int32"], options("Unique", idxOutType=2))
    assert re.search(
        r"0 +UNIQUE .* reference .*cpu: \w+", cli("inspect", write("m", g.model.to_bytes()))
    )


def test_inspect_sees_into_a_loop_even_an_endless_one(cli_json, write):
    files = write("m", small_models.loop_while_input()), "-i", write("x", npy([True]))
    nodes = cli_json("inspect", *files, "--timeout", 1)["nodes"]
    assert [(n["graph"], n["operation"], n["step"]) for n in nodes] == [
        (0, "WHILE", None),
        (1, "LOGICAL_AND", 0),
    ]


def test_inspect_reads_real_metadata(cli_json, shared_models):
    found = cli_json("inspect", shared_models / "ssd_mobilenet_v1_coco_quant/model.tflite")
    assert (found["metadata"]["author"], found["metadata"]["files"]) == (
        "TensorFlow",
        ["labelmap.txt"],
    )
    assert found["inputs"][0]["metadata"]["mean"] == [127.5]
    assert found["outputs"][0]["shape"] == [1, 10, 4]


def test_shapes_that_cannot_be_planned(cli, network):
    assert "[1,8,8,5]" in cli("inspect", network, "--shape", "1,8,8,5", status=BAD_MODEL)
    assert "--dot" in cli("inspect", network, "--lowered", status=BAD_USAGE)


@pytest.mark.parametrize("json_flag", [[], ["--json"]])
def test_names_cannot_drive_the_terminal(cli, write, json_flag):
    model = write("m", small_models.with_metadata(small_models.network(HOSTILE), HOSTILE))
    x = write("x", npy(np.ones((8, 8, 16), "float32")))
    for text in (
        cli("inspect", model, *json_flag),
        cli("run", model, "-i", x, *json_flag),
        cli("check", model, "--tolerance", 0, *json_flag, status=DIFFERS),
    ):
        assert "[2J" in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(("flags", "boxes", "edges"), [([], 5, 4), (["--lowered"], 2, 1)])
def test_graphviz_draws_names_as_text(cli, network, program, flags, boxes, edges):
    dot = cli("inspect", network, "--op-backends", "2=reference", "--dot", "-", *flags)
    drawing = subprocess.check_output([program("dot"), "-Tsvg"], input=dot.encode())
    elements = list(ElementTree.fromstring(drawing).iter())
    kinds = [element.get("class") for element in elements]
    assert (kinds.count("node"), kinds.count("edge")) == (boxes, edges)
    assert len({e.get("fill") for e in elements if e.get("fill", "").startswith("#")}) == 2
    shown = HOSTILE.replace("\\", "\\\\").replace("\x1b", r"\x1b").replace("\x9b", r"\x9b")
    assert flags or f"{shown} 0" in [element.text for element in elements]


def test_bench(cli, cli_json, network):
    words = "bench", network, "--runs", 20, "--profile", "--threads", 1
    found = cli_json(*words)
    latency = [found["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert (found["runs"], found["threads"], latency) == (20, 1, sorted(latency))
    assert min(*latency, *found["start_up_ms"].values(), found["memory"]["process_peak_bytes"]) > 0
    slow, fast = found["steps"]
    (peak,) = found["peaks"]
    assert slow["ms"] >= fast["ms"]
    assert slow["share_of_peak"] * peak["gmacs_per_second"] * slow["ms"] * 1e6 == pytest.approx(
        CONVOLUTION_MACS
    )

    text = cli(*words, NEURUN_THREADS="2", NEURUN_BACKENDS="reference")
    assert "of 20 runs on 1 thread." in text
    assert len(re.findall(r"% .* reference .*:Conv2D", text)) == 2


def test_a_profile_begins_with_totals(cli, cli_json, network):
    words = "bench", network, "--runs", 3, "--profile", "--op-backends", "2=reference"
    found = cli_json(*words)
    for totals in found["totals"].values():
        assert sum(each["ms"] for each in totals) == pytest.approx(
            sum(s["ms"] for s in found["steps"])
        )
        assert sum(each["macs"] for each in totals) == 2 * CONVOLUTION_MACS
    assert {each["name"] for each in found["totals"]["backends"]} == {"cpu", "reference"}
    text = cli(*words, "--top", 1, "--shape", "3,8,8,16")
    assert re.search(
        r"(?s)Inputs .* float32\[3,8,8,16\].*operations\n.*backend\n.* all\n.*kernel.*1 more take",
        text,
    )


def test_the_memory_adds_up_even_if_the_first_plan_has_no_weights(cli_json, write):
    g = small_models.graph()
    rows = g.op("WHERE", [g.input("bool", [4])], g.tensor("int64", [1, 1]), options("Where"))
    x = g.op(
        "GATHER",
        [g.weights("float32", [4, 512]), rows],
        g.tensor("float32", [1, 1, 512]),
        options("Gather"),
    )
    weights = g.weights("float32", [1024, 512])
    g.op("FULLY_CONNECTED", [x, weights], g.tensor("float32", [1, 1024]), options("FullyConnected"))
    memory = cli_json("bench", write("m", g.model.to_bytes()), "-i", 1, "--runs", 1)["memory"]
    parts = [
        memory[f"{part}_bytes"] for part in ("packed_weight", "file", "tensor", "code", "other")
    ]
    assert sum(parts) == memory["resident_bytes"] <= memory["process_peak_bytes"]
    assert min(parts) > 0
    assert 2 << 20 <= memory["packed_weight_bytes"] < 3 << 20


def test_weights_in_blocks_count_their_multiply_adds(cli_json, write):
    model = onnx_text.model(f"""g (float[3, 32] x) => (float[3, 2] y)
        <uint8[2, 1, 16] codes = {{{", ".join("7" * 32)}}}, float[2] scales = {{1, 2}}> {{
        y = com.microsoft.MatMulNBits<K = 32, N = 2, block_size = 32>(x, codes, scales) }}""")
    (step,) = cli_json("inspect", write("m", model))["steps"]
    assert (step["operations"], step["macs"]) == (["BlockMatMul"], 3 * 2 * 32)


def test_progress_shows_only_on_a_terminal(build, network):
    command = [build / "bin/neurun", "bench", network, "--runs", "1"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"Timing: 100%, 1 run" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)


def test_a_trace(cli, network, tmp_path):
    cli("bench", network, "--runs", 3, "--trace", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    spans = [e for e in events if e["ph"] == "X"]
    assert [(tracks[e["tid"]], e["args"]["run"], e["args"]["step"]) for e in spans] == [
        ("thread 0", run, step) for run in range(3) for step in range(2)
    ]
    assert all(a["ts"] < a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in pairwise(spans))


#: Clicks the graph's last step, and leaves what the page then shows as its only content.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
all("#graph [data-step] rect").at(-1).dispatchEvent(new MouseEvent("click", {bubbles: true}));
document.body.textContent = encodeURIComponent(JSON.stringify({
  heading: all("h1")[0].textContent,
  details: all("#details")[0].textContent,
  counts: ["#graph [data-step]", "#graph path", "#timeline [data-step]", "#ranking tr", "img"].map(
      selector => all(selector).length),
  chosen: all("#graph .chosen, #timeline .chosen, #ranking .chosen").map(e => e.dataset.step),
  hints: all("#arena title").map(e => e.textContent),
  fetched: performance.getEntriesByType("resource").length,
}));
</script>"""


def test_the_page_in_a_browser(cli, write, program, tmp_path):
    model = write("<b>&amp;.tflite", small_models.network(HOSTILE))
    cli("bench", model, "--runs", 3, "--html", "page.html")
    page = write("probed.html", (tmp_path / "page.html").read_bytes() + PROBE.encode())
    # The browser's sandbox does not start as root, which CI is.
    browser = [program("chromium-headless-shell"), "--no-sandbox", "--disable-gpu"]
    dom = subprocess.check_output(
        [*browser, f"--user-data-dir={tmp_path}/profile", "--dump-dom", page.as_uri()],
        text=True,
        timeout=300,
    )
    shown = json.loads(unquote(re.search("<body>(.*?)\\s*</body>", dom)[1]))
    assert shown["heading"] == str(model)
    assert (shown["counts"], shown["chosen"], shown["fetched"]) == ([2, 1, 2, 2, 0], ["1"] * 3, 0)
    assert re.match(r"(?s)Step 1: .* on cpu .*2 Conv2D", shown["details"])
    assert any(hint.startswith(HOSTILE) for hint in shown["hints"])


def test_devices(cli, cli_json):
    devices = cli_json("devices")["devices"]
    assert {"cpu", "reference"} <= {device["backend"] for device in devices if device["usable"]}
    assert all(device["detail"] for device in devices if not device["usable"])
    assert len(cli("devices").splitlines()) == 1 + len(devices)
