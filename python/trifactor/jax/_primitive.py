"""The one primitive that runs any operation through XLA's foreign function interface. It has no derivative.

Its inputs are batches of matrices with equally many axes. The last has the whole batch, and the outputs take their
batch axes and sharding from it. The others may have the length 1 on any batch axis.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy, stablehlo
from jax.interpreters import batching, mlir, xla

from .. import _native

TARGET = "trifactor"

#: `operation` and its settings, as the handlers read them.
Attributes = tuple[tuple[str, str], ...]
#: A function with the call's results, which takes its place where the batch is all on one device.
StandIn = Callable[..., Sequence[Array]] | None

primitive = Primitive(TARGET)
primitive.multiple_results = True


def call(
    operation: str, *inputs: Array, stand_in: StandIn = None, **settings: str | bool | float | None
) -> list[Array]:
    """The outputs of an operation. A setting of None keeps its default."""
    given = {name: value for name, value in settings.items() if value is not None}
    words = {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in given.items()}
    return list(primitive.bind(*inputs, attributes=(("operation", operation), *words.items()), stand_in=stand_in))


def aligned(a: Array, b: Array) -> tuple[Array, Array]:
    """A and B as the primitive takes them: with equally many axes, and the whole batch in B."""
    rank = max(a.ndim, b.ndim)
    a, b = (jnp.expand_dims(x, range(rank - x.ndim)) for x in (a, b))
    # Subtracting an empty sum for each A gives B all that A varies over: batch axes, vmap's, shards and shard_map's.
    return a, b - jax.lax.stop_gradient(a)[..., :0, :0].sum(axis=(-2, -1), keepdims=True)


def _outputs(inputs: Sequence[ShapedArray], attributes: Attributes) -> list[tuple[type, tuple[int, ...]]]:
    """The type and shape of each output, as the handlers write it."""
    shapes = [(x.shape[-2], x.shape[-1]) for x in inputs]
    outputs = _native.xla_outputs(attributes, inputs[0].dtype.name, shapes)
    return [(getattr(np, name), (*inputs[-1].shape[:-2], *axes)) for name, axes in outputs]


def _abstract(*inputs: ShapedArray, attributes: Attributes, stand_in: StandIn) -> list[ShapedArray]:
    whole = inputs[-1]

    def output(dtype: type, shape: tuple[int, ...]) -> Any:
        spec = jax.P(*whole.sharding.spec[: whole.ndim - 2], *[None] * (len(shape) - whole.ndim + 2))
        return whole.update(
            shape, jax.dtypes.canonicalize_dtype(dtype), False, sharding=whole.sharding.update(spec=spec)
        )

    return [output(dtype, shape) for dtype, shape in _outputs(inputs, attributes)]


def _batch(inputs: Sequence[Array], axes: Sequence[int | None], **parameters: Any) -> tuple[list[Array], list[int]]:
    size = next(x.shape[axis] for x, axis in zip(inputs, axes, strict=True) if axis is not None)
    sizes = [1] * (len(inputs) - 1) + [size]
    outputs = primitive.bind(*map(batching.bdim_at_front, inputs, axes, sizes), **parameters)
    return outputs, [0] * len(outputs)


def _device_count(context: Any) -> int:
    """Over how many devices the partitioner may still spread an array."""
    if isinstance(context, mlir.SPMDAxisContext):
        return math.prod(size for name, size in context.mesh.shape.items() if name not in context.manual_axes)
    return int(context.num_devices)


def _spread(shape: tuple[int, ...], batch: tuple[int, ...], devices: int) -> tuple[int, ...]:
    """The shape in which the handler is given an input.

    XLA's partitioner cuts every input along the batch axes. A matrix that the whole batch shares therefore needs a copy
    for each device, but no more: the handler reads the first one that it gets.
    """
    if math.prod(shape[:-2]) == 1:
        batch = tuple(min(length, devices) for length in batch)
    return (*batch, *shape[-2:])


def _sharding_rule(inputs: Sequence[tuple[int, ...]], outputs: Sequence[tuple[int, ...]]) -> ir.Attribute:
    """Tells the partitioner that the batch axes correspond, and that no other axes do."""
    batch = inputs[-1][:-2]
    factors = list(batch)

    def mapping(shape: tuple[int, ...]) -> Any:
        common = len(batch) if shape[: len(batch)] == batch else 0
        indices = [*range(common), *range(len(factors), len(factors) + len(shape) - common)]
        factors.extend(shape[common:])
        return sdy.TensorMappingAttr.get([sdy.DimMappingAttr.get([index]) for index in indices])

    operands, results = list(map(mapping, inputs)), list(map(mapping, outputs))
    return sdy.OpShardingRuleAttr.get(factors, operands, results, is_custom=True)


def _tensor(dtype: Any, shape: tuple[int, ...]) -> ir.Type:
    return ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(np.dtype(dtype)))


def _lower(context: Any, *values: Any, attributes: Attributes, stand_in: StandIn) -> list[Any]:
    inputs, outputs = context.avals_in, _outputs(context.avals_in, attributes)
    batch, devices = inputs[-1].shape[:-2], _device_count(context.module_context.axis_context)
    if stand_in and devices == 1:
        return list(mlir.lower_fun(stand_in)(context, *values))
    shapes = [_spread(x.shape, batch, devices) for x in inputs]
    operands = [
        value if shape == x.shape else stablehlo.broadcast_in_dim(_tensor(x.dtype, shape), value, list(range(x.ndim)))
        for value, x, shape in zip(values, inputs, shapes, strict=True)
    ]
    partitioning = {
        "mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": str(len(batch))}),
        "sdy.sharding_rule": _sharding_rule(shapes, [shape for _, shape in outputs]),
    }
    types = [_tensor(*output) for output in outputs]
    rule = jax.ffi.ffi_lowering(TARGET, result_types=types, extra_attributes=partitioning)
    results = rule(context, *operands, **dict(attributes))
    # Ranks are written in 64 bits, which JAX by default does not have.
    return [stablehlo.convert(_tensor(x.dtype, x.shape), y) for x, y in zip(context.avals_out, results, strict=True)]


primitive.def_abstract_eval(_abstract)
primitive.def_impl(partial(xla.apply_primitive, primitive))
batching.primitive_batchers[primitive] = _batch
for platform, address in _native.xla_handlers():
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(address), platform=platform)
    mlir.register_lowering(primitive, _lower, platform=platform.lower())
jax.ffi.register_ffi_target_as_batch_partitionable(TARGET)
