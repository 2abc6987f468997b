import numpy as np
import pytest
from graphs import check, check_error, floats, integers


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"Tanh"',
        '"Sigmoid"',
        '"LeakyRelu", activation_params = [0.1]',
        '"Clip", activation_params = [-0.5, 1.0]',
        '"HardSigmoid", activation_params = [0.3, 0.4]',
    ],
)
def test_fused_conv(activation):
    check(
        f"y = com.microsoft.FusedConv<pads = [1, 1, 1, 1], activation = {activation}>(x, w, b, z)",
        x=floats(1, 3, 5, 6),
        z=floats(1, 4, 5, 6),
        constants={"w": floats(4, 3, 3, 3), "b": floats(4)},
    )


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"Softplus"',
        '"Softsign"',
        '"Elu", activation_alpha = 0.5',
        '"ThresholdedRelu", activation_alpha = 0.5',
        '"Selu", activation_alpha = 0.5, activation_gamma = 2.0',
        '"HardSigmoid", activation_alpha = 0.3, activation_beta = 0.4',
    ],
)
def test_fused_gemm(activation):
    nodes = f"y = com.microsoft.FusedGemm<transB = 1, activation = {activation}>(x, w, b)"
    check(nodes, x=floats(3, 5), constants={"w": floats(4, 5), "b": floats(4)})


@pytest.mark.parametrize("first", ["transA", "transBatchA"])
@pytest.mark.parametrize("second", ["transB", "transBatchB"])
def test_fused_matmul(first, second):
    nodes = f"y = com.microsoft.FusedMatMul<alpha = 0.5, {first} = 1, {second} = 1>(a, b)"
    check(nodes, a=floats(3, 3, 3, 3), b=floats(3, 3, 3, 3, seed=1))


@pytest.mark.parametrize(
    "gelu", ["Gelu(x)", "BiasGelu(x, b)", "FastGelu(x)", "FastGelu(x, b)", "QuickGelu(x)"]
)
def test_gelus(gelu):
    check(f"y = com.microsoft.{gelu}", x=floats(2, 3, 8), constants={"b": floats(8)})


@pytest.mark.parametrize(
    "norm",
    ["SkipLayerNormalization(x, z, g, b, c)", "SkipSimplifiedLayerNormalization(x, z, g, c)"],
)
def test_skip_norms(norm):
    terms = {name: floats(8, seed=seed) for seed, name in enumerate("gbc")}
    nodes = f'y, "", "", s = com.microsoft.{norm}'
    check(nodes, outputs="y s", x=floats(2, 3, 8), z=floats(1, 3, 8), constants=terms)


def test_embed_layer_norm():
    check(
        "y, n, s = com.microsoft.EmbedLayerNormalization(i, t, w, p, e, g, b, m)",
        outputs="y n s",
        i=integers(0, 9, 2, 3, dtype=np.int32),
        t=integers(0, 2, 2, 3, dtype=np.int32),
        m=np.array([[1, 1, 1], [1, 0, 0]], np.int32),
        constants={
            "w": floats(9, 8),
            "p": floats(5, 8),
            "e": floats(2, 8),
            "g": floats(8),
            "b": floats(8, seed=1),
        },
    )


MASKS = [[4, 2], [4, 3, 0, 1], [[1, 1, 1, 0], [1, 0, 1, 1]], np.tril(np.ones((2, 4, 4)))]


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    check(
        """y = com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 4]>
        (x, w, b, m, "", a)""",
        x=floats(2, 4, 6),
        m=np.array(mask, np.int32),
        a=floats(1, 2, 4, 4),
        constants={"w": floats(6, 20), "b": floats(20)},
    )


def test_attention_with_a_past():
    check(
        'y, n = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, b, "", p)',
        outputs="y n",
        x=floats(2, 4, 8),
        p=floats(2, 2, 2, 3, 4),
        constants={"w": floats(8, 24), "b": floats(24)},
    )


def test_multi_head_attention():
    check(
        """y, a, b = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>
        (q, k, v, bias, m, "", c, d)""",
        outputs="y a b",
        q=floats(2, 3, 8),
        k=floats(2, 3, 8, seed=1),
        v=floats(2, 3, 8, seed=2),
        m=np.array([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]], np.int32),
        c=floats(2, 2, 2, 4),
        d=floats(2, 2, 2, 4, seed=1),
        constants={"bias": floats(24)},
    )


def test_group_norm():
    x, g, b = floats(2, 3, 4, 6), floats(6), floats(6, seed=1)
    groups = x.reshape(2, 12, 2, 3)
    y = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True))
    y = y.reshape(x.shape) * g + b
    nodes = "y = com.microsoft.GroupNorm<groups = 2, activation = 1, epsilon = 0.0>(x, g, b)"
    check(nodes, x=x, constants={"g": g, "b": b}, want=[y / (1 + np.exp(-y))])


def test_an_unknown_activation_is_refused():
    nodes = 'y = com.microsoft.FusedGemm<activation = "Wobble">(x, x)'
    check_error(nodes, '"Wobble" is not supported', x=floats(2, 2))
