"""The few weights that a network keeps apart for each board size that it trains on.

A batch holds one size, so batch norm sees other statistics on each board, and play must use the
right ones. The biases of the pooled heads are kept apart too, which tells those heads the size.

A model for several boards has such a tensor once for each, as `NAME@SIZE`. Under the plain NAME it
has the one for its `board_size`. A model for one board has plain names only.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from minigo.layer_kinds import SUMMARY_HEADS

_OWN_ENDINGS = (
    "/moving_mean",
    "/moving_variance",
    *(f"{layer}/bias" for layer in ("summary", *SUMMARY_HEADS)),
)
_SUFFIX = re.compile(r"@([5-9]|1[0-9])$")


def is_kept_apart(name: str) -> bool:
    """Whether each board has its own. The name may have a checkpoint's prefix."""
    return name.endswith(_OWN_ENDINGS)


def name_on(name: str, board_size: int) -> str:
    return f"{name}@{board_size}"


def board_sizes(names: Iterable[str]) -> tuple[int, ...]:
    """Those that have tensors of their own, in rising order."""
    return tuple(sorted({int(match[1]) for match in map(_SUFFIX.search, names) if match}))


def for_board(tensors: Mapping[str, np.ndarray], board_size: int) -> dict[str, np.ndarray]:
    """The tensors for one board, under plain names.

    A board between two known ones gets a blend of theirs. It is linear in 1 / size, as the share of
    points on the edge nearly is. Any other unknown board gets those of the nearest.
    """
    plain = {name: tensor for name, tensor in tensors.items() if not _SUFFIX.search(name)}
    known = board_sizes(tensors)
    if not known:
        return plain
    below = max((size for size in known if size <= board_size), default=known[0])
    above = min((size for size in known if size >= board_size), default=known[-1])
    share = (1 / below - 1 / board_size) / (1 / below - 1 / above) if below != above else 0.0
    for name in filter(is_kept_apart, plain):
        low, high = tensors[name_on(name, below)], tensors[name_on(name, above)]
        plain[name] = np.asarray((1 - share) * low + share * high, np.float32)
    return plain


def with_plain_names_for(
    tensors: Mapping[str, np.ndarray], board_size: int
) -> dict[str, np.ndarray]:
    """The same tensors, except that the plain names have those of this board."""
    return {**tensors, **for_board(tensors, board_size)}


def for_boards(
    tensors: Mapping[str, np.ndarray], sizes: Sequence[int], board_size: int
) -> dict[str, np.ndarray]:
    """The tensors of a model that trains on exactly `sizes`, and whose config has `board_size`."""
    result = for_board(tensors, board_size)
    if tuple(sizes) == (board_size,):
        return result
    for size in sizes:
        own = for_board(tensors, size)
        result.update({name_on(name, size): own[name] for name in filter(is_kept_apart, own)})
    return result
