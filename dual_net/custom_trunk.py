"""A user's trunk as a Keras model: building it, naming its weights, and recognising it again.

A model file holds such a trunk's weights but not its code. So that other code with weights of the
same shapes cannot pass for it, the file also holds a fingerprint: a few numbers that the trunk
gives for fixed weights and a fixed input.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import math
import re
import zlib
from typing import Any, Iterator, Sequence

import numpy as np

from dual_net import compat, custom_file
from dual_net.compat import keras
from dual_net.config import TrunkFunction
from minigo import board_mix, model_file
from minigo.architecture import NetworkConfig
from minigo.errors import CustomCodeError, DamagedFileError
from minigo.layer_kinds import CUSTOM_PREFIX
from minigo.model_file import Model

MODEL_NAME = "custom_trunk"
_FINGERPRINT_NUMBERS = 4
# Of the fingerprint's length. A GPU's rounding moves it by 0.1%, and another activation by 10%.
_FINGERPRINT_TOLERANCE = 0.02
_NUMBERED = re.compile(r"(.*?)(?:_(\d+))?", re.DOTALL)


@contextlib.contextmanager
def _default_precision(dtype: str) -> Iterator[None]:
    previous = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy(dtype)
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy(previous)


def build(
    trunk: TrunkFunction | None, config: NetworkConfig, dtype: str = "float32", l2: Any = None
) -> keras.Model:
    """The trunk's layers as one model, so that their names cannot clash with the network's."""
    if trunk is None:
        raise model_file.custom_trunk_needed()
    shape = (config.board_size, config.board_size, config.conv_width)
    with _default_precision(dtype):
        x = keras.Input(shape, dtype=keras.mixed_precision.global_policy().compute_dtype)
        with custom_file.blamed("trunk(x, config)", custom_file.file_of(trunk)):
            features = trunk(x, config)
        found = tuple(features.shape) if hasattr(features, "shape") else type(features).__name__
        if found != (None, *shape):
            raise CustomCodeError(
                f"trunk(x, config) must return features of the shape of x, {(None, *shape)}, "
                f"but returned {found}"
            )
        with custom_file.blamed("trunk(x, config)", ""):
            # The last layer is there because Keras refuses a model without any.
            model = keras.Model(x, keras.layers.Activation("linear")(features), name=MODEL_NAME)
    for name, variable in named_variables(model).items():
        if variable.numpy().dtype != np.float32:
            raise CustomCodeError(f"a model stores only float32, but {name} is not that")
        if l2 is not None and name.endswith(("/kernel", "/gamma")):
            compat.regularise(model, variable, l2)
    return model


def _stem_and_number(name: str) -> tuple[str, int]:
    stem, number = _NUMBERED.fullmatch(name).groups()  # type: ignore[union-attr]
    return stem, int(number or -1)


def named_variables(model: keras.Model) -> dict[str, Any]:
    """The trunk's variables, under names that are the same in every process and Keras version.

    Keras numbers its layers through the whole process, as in `conv2d_17`. Here those of one name
    count from 0, in the same order. A layer that nests others may hold several weights of one
    name, and those after the first are numbered too, as in `custom.block_0.1/kernel`.
    """
    layers = sorted(
        (layer for layer in model.layers if layer.weights),
        key=lambda layer: _stem_and_number(layer.name),
    )
    named: dict[int, tuple[str, Any]] = {}  # by identity, since layers may share a variable
    layers_so_far: collections.Counter[str] = collections.Counter()
    for layer in layers:
        stem = _stem_and_number(layer.name)[0]
        prefix = f"{CUSTOM_PREFIX}{stem}_{layers_so_far[stem]}"
        layers_so_far[stem] += 1
        weights_so_far: collections.Counter[str] = collections.Counter()
        for variable in layer.weights:
            part = _stem_and_number(compat.weight_name(variable))[0].lower()
            nested = f".{weights_so_far[part]}" if weights_so_far[part] else ""
            weights_so_far[part] += 1
            named.setdefault(id(variable), (f"{prefix}{nested}/{part}", variable))
    return dict(named.values())


def _probe(trunk: TrunkFunction | None, config: NetworkConfig) -> np.ndarray:
    """The numbers of the fingerprint. NumPy promises that RandomState's streams never change."""
    model, other = build(trunk, config), build(trunk, config)
    if set(map(id, model.weights)) & set(map(id, other.weights)):
        # Then the fixed weights below would overwrite those of a network that is in use.
        raise CustomCodeError("trunk(x, config) must make new layers each time that it is called")
    for name, variable in named_variables(model).items():
        draw, shape = np.random.RandomState(zlib.crc32(name.encode())), tuple(variable.shape)
        if len(shape) > 1:
            values = draw.normal(size=shape) / math.sqrt(math.prod(shape[:-1]))
        else:  # A variance must be positive.
            values = draw.uniform(0.5, 1.0, shape)
        variable.assign(values.astype(np.float32))
    draw = np.random.RandomState(0)
    x = np.abs(draw.normal(size=(2, *model.input_shape[1:]))).astype(np.float32)
    with custom_file.blamed("trunk(x, config)", custom_file.file_of(trunk)):
        features = np.asarray(model(x, training=False), np.float64).ravel()
    return draw.normal(size=(_FINGERPRINT_NUMBERS, x.size)) @ features / math.sqrt(x.size)


def untrained(config: NetworkConfig, trunk: TrunkFunction, seed: int | None = None) -> Model:
    """A model with this trunk and random weights. The trunk's come from its own initialisers."""
    numbers = ",".join(f"{number:.5g}" for number in _probe(trunk, config))
    config = dataclasses.replace(config, custom_trunk=f"{config.board_size}:{numbers}")
    if seed is not None:
        compat.seed_initializers(seed)
    variables = named_variables(build(trunk, config))
    weights = {name: np.array(variable.numpy()) for name, variable in variables.items()}
    return Model(config, {**model_file.untrained(config, seed).weights, **weights})


def _weight_shapes(trunk: TrunkFunction | None, config: NetworkConfig) -> dict[str, tuple]:
    return {name: tuple(v.shape) for name, v in named_variables(build(trunk, config)).items()}


def require_boards(trunk: TrunkFunction, config: NetworkConfig, board_sizes: Sequence[int]) -> None:
    """Refuses a trunk that has other weights on one of these boards than on `config`'s."""
    others = [size for size in board_sizes if size != config.board_size]
    own = _weight_shapes(trunk, config) if others else {}
    for size in others:
        if _weight_shapes(trunk, config.on_board(size)) != own:
            raise CustomCodeError(
                f"the custom trunk has weights of other shapes on {board_mix.name(size)} than on "
                f"{board_mix.name(config.board_size)}, so it can learn only one board"
            )


def require_fit(model: Model, trunk: TrunkFunction | None) -> None:
    """Refuses a model that has a custom trunk, unless `trunk` is the one that it was made with."""
    config = model.config
    if not config.custom_trunk:
        return
    other = "the given trunk is not the one that the model was made with"
    built = _weight_shapes(trunk, config)
    weights = model.on_board(config.board_size).weights
    stored = {name: w.shape for name, w in weights.items() if name.startswith(CUSTOM_PREFIX)}
    for name in sorted({*built, *stored}):
        if built.get(name) != stored.get(name):
            raise CustomCodeError(
                f"{other}: {name} is {built.get(name, 'absent')} in the trunk, and "
                f"{stored.get(name, 'absent')} in the model"
            )
    try:
        size, numbers = config.custom_trunk.split(":")
        probed = config.on_board(int(size))
        wanted = np.array(numbers.split(","), float).reshape(_FINGERPRINT_NUMBERS)
    except ValueError:
        raise DamagedFileError("the fingerprint of the model's custom trunk is damaged") from None
    found = _probe(trunk, probed)
    tolerance = _FINGERPRINT_TOLERANCE * np.linalg.norm(np.nan_to_num(wanted))
    if not np.allclose(found, wanted, rtol=0, atol=tolerance, equal_nan=True):
        raise CustomCodeError(f"{other}: it has the same weights, but computes something else")


def require_trainable(model: Model, trunk: TrunkFunction | None) -> None:
    """As `require_fit`, but also refuses a trunk that training this model would leave unused."""
    if trunk is not None and not model.config.custom_trunk:
        raise CustomCodeError(
            "the stored network has the built-in trunk, which a custom one cannot replace; "
            "start afresh, or keep only the extra loss"
        )
    require_fit(model, trunk)
