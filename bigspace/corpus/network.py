"""Faster inference for the layers of spaCy's standard networks. Any other layer runs as it is."""

from typing import Any

import numpy as np
from thinc.api import Model, NumpyOps, Ragged

from bigspace.corpus.dense import PANEL, TILE_ROWS, multiply_into, pack_panels, product
from bigspace.corpus.memo import Memo
from bigspace.jit import kernel

CONVOLUTION = "residual(expand_window>>maxout>>layernorm>>dropout)"


class RowwiseOps(NumpyOps):  # type: ignore[misc]
    def gemm(self, x: Any, y: Any, out: Any = None, trans1: bool = False, trans2: bool = False) -> Any:
        result = product(x.T if trans1 else x, y.T if trans2 else y)
        if out is None:
            return np.ascontiguousarray(result)
        out[:] = result
        return out


def accelerate(model: Model) -> None:
    ops = RowwiseOps()
    for node in list(model.walk()):
        node.ops = ops
        names = [layer.name for layer in node.layers]
        if names[:2] == ["extract_features", "list2ragged"] and names[4:] == ["ragged2list"]:
            node.layers[2:4] = [_memoized_embedding(*node.layers[2:4])]
        node.layers[:] = [_fused(layer) if layer.name == CONVOLUTION else layer for layer in node.layers]


def _memoized_embedding(embed: Model, mix: Model) -> Model:
    """A token's embedding follows from its own features, so each distinct token is embedded once."""

    def compute(features: Any) -> np.ndarray:
        lengths: Any = np.array([len(features)], np.int32)
        return mix.predict(embed.predict(Ragged(features, lengths))).dataXd

    memo: Any = Memo(compute, capacity=200_000)

    def forward(_: Model, features: Ragged, is_train: bool) -> tuple[Ragged, Any]:
        return Ragged(memo(features.dataXd), features.lengths), None

    return Model("memoized_embedding", forward, layers=[embed, mix])


def _fused(convolution: Model) -> Model:
    """The layer in one pass over the tokens, without its five intermediate arrays."""
    part = {node.name: node for node in convolution.walk()}
    reach = part["expand_window"].attrs["window_size"]
    weights: Any = part["maxout"].get_param("W")  # (output, piece, input)
    panels = pack_panels(weights.transpose(2, 1, 0).reshape(weights.shape[2], -1))
    bias = np.ascontiguousarray(np.asarray(part["maxout"].get_param("b")).T)
    gain, offset = (np.array(part["layernorm"].get_param(name)) for name in "Gb")

    def forward(_: Model, tokens: np.ndarray, is_train: bool) -> tuple[np.ndarray, Any]:
        return _convolve(np.ascontiguousarray(tokens), reach, panels, bias, gain, offset), None

    return Model("fused_convolution", forward)


@kernel(fastmath={"reassoc", "nnan", "nsz"})
def _convolve(
    tokens: np.ndarray, reach: int, panels: np.ndarray, bias: np.ndarray, gain: np.ndarray, offset: np.ndarray
) -> np.ndarray:
    count, width = tokens.shape
    padded = np.zeros((count + 2 * reach + TILE_ROWS) * width, np.float32)
    inside, flat = padded[reach * width :], tokens.ravel()
    for i in range(len(flat)):
        inside[i] = flat[i]
    result = np.empty_like(tokens)
    tile = np.empty((TILE_ROWS, len(panels) * PANEL), np.float32)
    best = np.empty(width, np.float32)
    for start in range(0, count, TILE_ROWS):
        multiply_into(padded[start * width :], width, panels, tile)
        for i in range(min(TILE_ROWS, count - start)):
            best[:] = -np.inf
            for piece in range(len(bias)):
                values = tile[i, piece * width :]
                for j in range(width):
                    best[j] = max(best[j], values[j] + bias[piece, j])
            mean = variance = np.float32(0)
            for j in range(width):
                mean += best[j]
            mean /= np.float32(width)
            for j in range(width):
                variance += (best[j] - mean) * (best[j] - mean)
            scale = np.float32(1 / np.sqrt(variance / width + 1e-8))
            for j in range(width):
                result[start + i, j] = tokens[start + i, j] + (best[j] - mean) * scale * gain[j] + offset[j]
    return result
