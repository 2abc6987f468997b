"""ONNX models, from ONNX's own text format."""

import onnx.parser

#: Open extents, a scalar input, an initializer that is listed as an input, and metadata.
SCALE = """
scale (float[batch, 3] x, int64[?] k, float gain, float[3] bias)
    => (float[batch, ?] y, int64[count] negated)
    <float[3] bias = {1, 2, 3}> {
  scaled = Mul(x, gain)
  y = Add(scaled, bias)
  negated = Neg(k)
}"""
ADD = "add (float[n] a, float[m] b) => (float[k] sum) { sum = Add(a, b) }"
#: ONNX Runtime has it, and neurun has no classical machine learning.
BINARIZER = "g (float[n] x) => (float[n] y) { y = ai.onnx.ml.Binarizer <threshold = 1.0> (x) }"


def model(graph):
    header = """<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1, "com.microsoft": 1],
        producer_name: "maker", domain: "org.example", model_version: 3, doc_string: "About it",
        metadata_props: ["labels": "é\\nb", "stride": "32"]>"""
    return onnx.parser.parse_model(header + graph).SerializeToString()
