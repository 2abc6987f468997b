import numpy as np
import pytest
from graphs import check, check_error, floats

# Leaves `t` stored with its channels last.
IMAGE = "t = Conv(x, w) "
WEIGHTS = {"w": floats(12, 3, 1, 1)}


@pytest.mark.parametrize("start", [IMAGE, "t = Concat<axis = 1>(x, x, x, x) "])
@pytest.mark.parametrize(
    ("layer", "terms"),
    [
        ("InstanceNormalization(t, g, b)", [12]),
        ("GroupNormalization<num_groups = 3>(t, g, b)", [12]),
        ("LayerNormalization(t, g, b)", [5]),
        ("LayerNormalization<axis = 1>(t, g, b)", [12, 4, 5]),
        ("RMSNormalization(t, g)", [5]),
        ("SimplifiedLayerNormalization(t, g)", [5]),
        ("LRN<size = 5, alpha = 0.5>(t)", []),
        ("LpNormalization<axis = 1>(t)", []),
        ("MeanVarianceNormalization(t)", []),
        ("Hardmax<axis = 1>(t)", []),
    ],
)
def test_normalizations(start, layer, terms):
    constants = {**WEIGHTS, "g": floats(*terms), "b": floats(*terms, seed=1)}
    check(f"{start} y = {layer}", x=floats(2, 3, 4, 5), constants=constants, tolerance=1e-4)


def test_instance_norm_of_rows():
    terms = {"g": floats(3), "b": floats(3, seed=1)}
    check("y = InstanceNormalization(x, g, b)", x=floats(2, 3, 9), constants=terms)


@pytest.mark.parametrize("opset", [18, 21])
@pytest.mark.parametrize("channels", [2, 6])
def test_group_norm_has_terms_for_groups_before_opset_21(opset, channels):
    count = channels if opset >= 21 else 2
    terms = {"g": floats(count), "b": floats(count, seed=1)}
    x = floats(2, channels, 7)
    groups = x.reshape(2, 2, -1)
    y = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    y = y.reshape(2, count, -1) * terms["g"][:, None] + terms["b"][:, None]
    nodes = "y = GroupNormalization<num_groups = 2>(x, g, b)"
    check(nodes, x=x, constants=terms, opset=opset, want=[y.reshape(x.shape)])


def test_group_norm_as_pytorch_writes_it():
    check(
        IMAGE
        + """r = Reshape(t, n) i = InstanceNormalization(r, g, b) s = Shape(t) u = Reshape(i, s)
        y = Mul(u, k)""",
        x=floats(2, 3, 4, 5),
        constants={
            **WEIGHTS,
            "n": [0, 4, -1],
            "g": floats(4),
            "b": floats(4, seed=1),
            "k": floats(12, 1, 1),
        },
        tolerance=1e-4,
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("i, j -> i j", [[3], [4]]),
        ("bhqd,bhkd->bhqk", [[2, 3, 4, 5], [2, 3, 6, 5]]),
        ("bqc,bchw->bqhw", [[2, 3, 4], [2, 4, 5, 6]]),
        ("bhwc,hkc->bhwk", [[2, 3, 4, 5], [3, 6, 5]]),
        ("abcd,dce->eba", [[2, 3, 4, 5], [5, 4, 6]]),
        ("...ij,...jk", [[2, 1, 3, 4], [2, 5, 4, 2]]),
        ("ij,jk,kl->li", [[2, 3], [3, 4], [4, 5]]),
        ("iji->j", [[3, 2, 3]]),
        ("Ba,aA", [[2, 3], [3, 4]]),
        ("ij,ij->", [[2, 3], [2, 3]]),
    ],
)
def test_einsum(equation, shapes):
    operands = {f"x{i}": floats(*shape, seed=i) for i, shape in enumerate(shapes)}
    want = [np.einsum(equation.replace(" ", ""), *operands.values())]
    check(f'y = Einsum<equation = "{equation}">({", ".join(operands)})', want=want, **operands)


def test_bad_equations_are_errors():
    x = floats(2, 3)
    check_error('y = Einsum<equation = "ij,jk">(x)', "not for 1 operands", x=x)
    check_error('y = Einsum<equation = "ij->k">(x)', "no operand has", x=x)
    check_error('y = Einsum<equation = "i.j">(x)', "no list of axes", x=x)
    check_error('y = Einsum<equation = "ii">(x)', "[Rr]eshape", x=x)


@pytest.mark.parametrize("shared", [1, 2, 4])
@pytest.mark.parametrize("causal", [0, 1])
def test_attention(shared, causal):
    check(
        f"""y, a, b = Attention<q_num_heads = 4, kv_num_heads = {shared}, is_causal = {causal}>
        (q, k, v, m, c, d)""",
        outputs="y a b",
        q=floats(2, 5, 32),
        k=floats(2, 5, 8 * shared),
        v=floats(2, 5, 6 * shared),
        m=floats(2, 4, 5, 8),
        c=floats(2, shared, 3, 8),
        d=floats(2, shared, 3, 6),
    )


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embeddings(interleaved):
    inputs = {"x": floats(2, 3, 16), "p": np.array([[0, 1, 2], [4, 2, 7]])}
    tables = {"c": floats(8, 2), "s": floats(8, 2, seed=1)}
    attributes = f"<num_heads = 2, rotary_embedding_dim = 4, interleaved = {interleaved}>"
    check(f"y = RotaryEmbedding{attributes}(x, c, s, p)", constants=tables, **inputs)
    check(f"y = com.microsoft.RotaryEmbedding{attributes}(x, p, c, s)", constants=tables, **inputs)
    nodes = f"y = com.microsoft.RotaryEmbedding<interleaved = {interleaved}>(x, p, c, s)"
    check(nodes, constants=tables, x=inputs["x"], p=[2])


def as_pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1).astype(np.float32)


@pytest.mark.parametrize("length", [2, 7, 20, 34, 400, 512])
def test_stft(length):
    x, window = floats(2, 1500, 1), floats(length)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0].astype(float), length, 1)[:, ::50]
    want = [as_pairs(np.fft.rfft(frames * window))]
    check("y = STFT(x, s, w)", x=x, constants={"s": 50, "w": window}, want=want)


@pytest.mark.parametrize("length", [1, 6, 9, 16])
def test_dft_cuts_or_pads(length):
    x = floats(2, 7, 3, 2)
    z = x[..., 0].astype(float) + 1j * x[..., 1]
    given = {"n": length, "a": 1}
    check("y = DFT(x, n, a)", x=x, constants=given, want=[as_pairs(np.fft.fft(z, length, 1))])
    want = [as_pairs(np.fft.irfft(z, length, 1))[..., :1]]
    check("y = DFT<inverse = 1, onesided = 1>(x, n, a)", x=x, constants=given, want=want)
    want = [as_pairs(np.fft.rfft(z.real, length))]
    check("y = DFT<onesided = 1>(x, n)", x=x[..., :1].copy(), constants=given, want=want)


def test_mel_weights():
    given = {"m": 20, "n": 256, "r": 16000, "l": np.float32(20), "h": np.float32(7600)}
    check("y = MelWeightMatrix(m, n, r, l, h)", **given)
