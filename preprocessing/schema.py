"""What a record holds, and how records become examples. Both readers follow this file.

docs/formats.md describes each key.
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Mapping, NamedTuple

import numpy as np

from minigo import feature_sets, symmetries
from minigo.architecture import NetworkConfig

FORMAT_VERSION = 1
SUFFIX = ".tfrecord.zz"
LAYOUT = "nhwc"  # the one that we write
LAYOUTS = (LAYOUT, "nchw")
MINIGO_KEYS = ("x", "pi", "outcome")
_MINIGO_KOMI = 7.5

# Each key holds one value, in the list of its type. Targets are from Black's side.
ARRAY_KEYS = {"x": "uint8", "pi": "float32", "legal": "uint8", "ownership": "int8"}
TEXT_KEYS = ("game_id", "input_features", "input_layout")
WEIGHT_KEYS = ("policy_weight", "value_weight", "score_weight", "ownership_weight")
FLOAT_KEYS = ("outcome", "value_target", "score", "komi", *WEIGHT_KEYS)
INT_KEYS = (
    "format_version",
    "board_size",
    "move_number",
    "to_play",
    "game_length",
    "game_evaluations",
)
BLEAKEST_KEY = "bleakest_q"  # `Bleakest.value`, or NOT_MEASURED unless the game tested that
NOT_MEASURED = 2.0
MOVES_KEY = "game_moves"
OPTIONAL_KEYS = (BLEAKEST_KEY, MOVES_KEY)
# Every record of ours has these. Any other key may be absent, and then has its `defaults`. So a new
# key goes into one of the lists above and into `defaults`, and never here.
REQUIRED_KEYS = (
    "x",
    "pi",
    "legal",
    "ownership",
    "game_id",
    "input_features",
    "input_layout",
    "outcome",
    "value_target",
    "score",
    "komi",
    "policy_weight",
    "value_weight",
    "score_weight",
    "ownership_weight",
    "format_version",
    "board_size",
    "move_number",
    "to_play",
    "game_length",
    "game_evaluations",
)


class Shape(NamedTuple):
    """What records must have in common to share a batch."""

    board_size: int
    input_features: str

    @classmethod
    def of(cls, network: NetworkConfig) -> Shape:
        return cls(network.board_size, network.input_features)

    @property
    def turn_plane(self) -> int:
        """The plane that is all ones if Black is to play."""
        return feature_sets.turn_plane(self.input_features)

    def __str__(self) -> str:
        return f"{self.board_size}x{self.board_size} with {self.input_features} planes"

    def arrays(self) -> dict[str, tuple[int, ...]]:
        """The shape of each of ARRAY_KEYS."""
        size = self.board_size
        return {
            "x": (size, size, feature_sets.num_planes(self.input_features)),
            "pi": (size * size + 1,),
            "legal": (size * size + 1,),
            "ownership": (size * size,),
        }


class Examples(NamedTuple):
    """B positions, as NumPy arrays or as tensors. All is from the side of the player to move."""

    planes: Any  # [B, N, N, P] uint8; the rest is float32
    komi: Any  # [B]
    legal: Any  # [B, N*N + 1]
    policy: Any  # [B, N*N + 1]
    value: Any  # [B], from -1 to 1
    score: Any  # [B], in points, after komi
    ownership: Any  # [B, N*N], from -1 to 1
    policy_weight: Any  # [B], and so the rest; 0 where the target is unknown
    value_weight: Any
    score_weight: Any
    ownership_weight: Any


def defaults(shape: Shape) -> dict[str, Any]:
    """What stands for each key that Minigo's records or older ones of ours may lack.

    Absent targets get no weight.
    """
    points = shape.board_size**2
    return {
        **dict.fromkeys(TEXT_KEYS, b""),
        **dict.fromkeys(INT_KEYS, 0),
        **dict.fromkeys(("value_target", "score", "score_weight", "ownership_weight"), 0.0),
        **dict.fromkeys(("policy_weight", "value_weight"), 1.0),
        "komi": _MINIGO_KOMI,
        BLEAKEST_KEY: NOT_MEASURED,
        MOVES_KEY: b"",
        "legal": bytes([1]) * (points + 1),
        "ownership": bytes(points),
    }


def to_planes(flat: np.ndarray, shape: Shape, layout: str) -> np.ndarray:
    """[B, N, N, P] from the bytes of B records."""
    dimensions = shape.arrays()["x"]
    if layout == LAYOUT:
        return flat.reshape(-1, *dimensions)
    return np.ascontiguousarray(flat.reshape(-1, *reversed(dimensions)).transpose(0, 2, 3, 1))


def to_examples(columns: Mapping[str, Any]) -> Examples:
    """Turns a batch of records to the mover's side. All columns but `x` must be float32.

    Besides the keys there is `black_to_play`, [B], which is read from the planes.
    """
    # Where `to_play` is 0 the record is Minigo's, whose value target is the outcome.
    from_minigo = 1 - abs(columns["to_play"])
    sign = columns["to_play"] + from_minigo * (2 * columns["black_to_play"] - 1)
    return Examples(
        planes=columns["x"],
        legal=columns["legal"],
        policy=columns["pi"],
        ownership=sign[:, None] * columns["ownership"],
        **movers_numbers(columns, sign, columns["value_target"] + from_minigo * columns["outcome"]),
    )


def movers_numbers(columns: Mapping[str, Any], sign: Any, value: Any) -> dict[str, Any]:
    """The fields of `Examples` that are [B]. `sign` is 1 if Black moves, and `value` is Black's."""
    return {
        "komi": -sign * columns["komi"],
        "value": sign * value,
        "score": sign * columns["score"],
        **{key: columns[key] for key in WEIGHT_KEYS},
    }


def select(examples: Examples, rows: Any) -> Examples:
    """Some of a NumPy batch, by a slice, indices or a mask."""
    return Examples(*(column[rows] for column in examples))


def join(batches: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*batches)))


def rebatch(batches: Iterable[Examples], size: int) -> Iterator[Examples]:
    """The same NumPy examples in batches of `size`. The last may be short."""
    held: list[Examples] = []
    count = 0
    for batch in batches:
        held.append(batch)
        count += len(batch.value)
        if count >= size:
            pool, whole = join(held), count - count % size
            yield from (select(pool, slice(at, at + size)) for at in range(0, whole, size))
            held, count = [select(pool, slice(whole, None))], count - whole
    if count:
        yield join(held)


def with_other_komi(examples: Examples, shifts: np.ndarray) -> Examples:
    """NumPy examples with [B] more points of komi for the mover, as if play had gone the same.

    That holds well enough for the score, but not for who wins, so a shifted value has no weight.
    All positions of a real game share one komi and one result. From those alone, a network takes
    very many games to learn that a point of komi is worth a point.
    """
    shifts = shifts.astype(np.float32)
    return examples._replace(
        komi=examples.komi + shifts,
        score=examples.score + shifts,
        value_weight=examples.value_weight * (shifts == 0),
    )


def transform(examples: Examples, symmetry: np.ndarray) -> Examples:
    """Applies one of the eight symmetries, [B], to each NumPy example."""
    batch, size, _, num_planes = examples.planes.shape
    rows = np.arange(batch)[:, None]
    sources = symmetries.permutations(size)[symmetry]
    # Indices into flattened arrays, which NumPy follows five times as fast as pairs of them.
    actions = rows * (size * size + 1) + sources
    points = rows * size * size + sources[:, :-1]
    planes = examples.planes.reshape(batch * size * size, num_planes)
    return examples._replace(
        planes=planes.take(points, axis=0).reshape(examples.planes.shape),
        legal=examples.legal.take(actions),
        policy=examples.policy.take(actions),
        ownership=examples.ownership.take(points),
    )
