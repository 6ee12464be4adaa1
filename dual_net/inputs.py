"""Input functions, which give the Estimator its batches."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Sequence

from dual_net.devices.plan import Plan
from minigo import board_mix
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing.schema import Examples

# Returns batches of Examples, each for one replica: any iterable of NumPy arrays, or a dataset.
# A function that returns a dataset may be called again, and should give the same batches. As under
# `tf.estimator`, it may take `params`, in which `batch_size` is that of one replica.
InputFn = Callable[..., Any]


def bound(input_fn: InputFn, plan: Plan) -> Callable[[], Any]:
    """The input function, with its `params` filled in if it takes them."""
    params = {"batch_size": plan.batch_size}
    signature = inspect.signature(input_fn)
    if "params" in signature.parameters:
        return lambda: input_fn(params=params)
    try:
        signature.bind()
    except TypeError:  # It has another name for them.
        return lambda: input_fn(params)
    return input_fn


def board_size(batch: Examples, network: NetworkConfig, sizes: Sequence[int]) -> int:
    """That of a batch, or of a dataset's description of one. It must be among `sizes`."""
    found = tuple(batch.planes.shape[1:])
    for size in sizes:
        if None in found or found == (size, size, network.num_planes):
            return size
    raise InputError(
        f"the examples have planes of shape {found}, but the network is {board_mix.names(sizes)} "
        f"with {network.input_features} planes; set board_size and input_features in its "
        "NetworkConfig"
    )
