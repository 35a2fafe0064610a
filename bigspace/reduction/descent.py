"""Kernels for weighted least squares on the cells of a block, by stochastic gradient descent.

A row of a factor holds its vector, padded, and then LANES numbers of which the first four are used.
"""

import numpy as np

from bigspace.jit import kernel
from bigspace.reduction.lanes import LANES, add_to_each_other, aligned_copy, dot, padded, prefetch

BIAS, SQUARED_LENGTH, VECTOR_HISTORY, BIAS_HISTORY = range(-LANES, -LANES + 4)
LOOKAHEAD = 4


def with_state(chunk: np.ndarray) -> np.ndarray:
    factor = aligned_copy(chunk, padded(chunk.shape[1]) + LANES)
    factor[:, [VECTOR_HISTORY, BIAS_HISTORY]] = 1
    return factor


@kernel(fastmath=True)
def descend(
    rows: np.ndarray,
    columns: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    rate: np.float32,
    bias_rate: np.float32,
    slowing: np.float32,
    bias_slowing: np.float32,
) -> float:
    """A step for each cell, in place. Gives the sum of the weighted squared errors, each from before its step.

    Steps shrink with a word's past gradients (AdaGrad, one sum for a whole vector). They are implicit
    (Toulis & Airoldi 2017): however heavy a cell is, its step does not overshoot its target.
    """
    width = left.shape[1] - LANES
    bias, length = width, width + SQUARED_LENGTH - BIAS
    history, bias_history = width + VECTOR_HISTORY - BIAS, width + BIAS_HISTORY - BIAS
    for factor in (left, right):
        for row in range(len(factor)):
            factor[row, length] = dot(width, factor, row, factor, row)
    loss, one, two = 0.0, np.float32(1), np.float32(2)
    for cell in range(len(rows)):
        ahead = min(cell + LOOKAHEAD, len(rows) - 1)
        prefetch(width + LANES, left, rows[ahead], right, columns[ahead])
        i, j, weight = np.uint32(rows[cell]), np.uint32(columns[cell]), weights[cell]
        left_length, right_length = left[i, length], right[j, length]
        left_rate, right_rate = rate / np.sqrt(left[i, history]), rate / np.sqrt(right[j, history])
        left_bias_rate = bias_rate / np.sqrt(left[i, bias_history])
        right_bias_rate = bias_rate / np.sqrt(right[j, bias_history])
        reach = left_rate * right_length + right_rate * left_length + left_bias_rate + right_bias_rate
        product = dot(width, left, i, right, j)
        error = targets[cell] - left[i, bias] - right[j, bias] - product
        loss += weight * error * error
        pull = weight / (one + weight * reach) * error
        to_left, to_right = left_rate * pull, right_rate * pull
        add_to_each_other(width, left, i, right, j, to_left, to_right)
        left[i, length] += to_left * (two * product + to_left * right_length)
        right[j, length] += to_right * (two * product + to_right * left_length)
        left[i, bias] += left_bias_rate * pull
        right[j, bias] += right_bias_rate * pull
        left[i, history] += slowing * pull * pull * right_length
        right[j, history] += slowing * pull * pull * left_length
        left[i, bias_history] += bias_slowing * pull * pull
        right[j, bias_history] += bias_slowing * pull * pull
    return loss


@kernel
def squared_error(
    rows: np.ndarray, columns: np.ndarray, targets: np.ndarray, weights: np.ndarray, left: np.ndarray, right: np.ndarray
) -> float:
    width, loss = left.shape[1] - LANES, 0.0
    for cell in range(len(rows)):
        ahead = min(cell + LOOKAHEAD, len(rows) - 1)
        prefetch(width + LANES, left, rows[ahead], right, columns[ahead])
        i, j = rows[cell], columns[cell]
        loss += weights[cell] * (targets[cell] - left[i, BIAS] - right[j, BIAS] - dot(width, left, i, right, j)) ** 2
    return loss
