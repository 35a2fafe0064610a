"""The one way that inner loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, cached on disk and without the GIL, which a worker needs for its heartbeat."""
    if function is None:
        return partial(kernel, **options)
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # no writable cache folder, as in a read-only container
        return jit()(function)


def multiply_add(builder: Any, number: Any, vector: Any, addend: Any) -> Any:
    """For a numba intrinsic: the code for `number * vector + addend`, on vectors of float32."""
    kind = vector.type
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.v{kind.count}f32"
    )
    first = builder.insert_element(kind(ir.Undefined), number, ir.IntType(32)(0))
    spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))
    return builder.call(function, [spread, vector, addend])


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel: starts to load `array[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, to keep, as data

    return numba.types.void(array, numba.types.intp), generate


# Numba passes an intrinsic's first argument itself, which type checkers do not know.
prefetch: Any = _prefetch
trailing_zeros: Any = numbers.trailing_zeros
