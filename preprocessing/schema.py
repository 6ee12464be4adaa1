"""What a record holds, and how records become examples. Both readers follow this file.

docs/formats.md describes each key.
"""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

import numpy as np

from minigo import feature_sets, symmetries

FORMAT_VERSION = 1
SUFFIX = ".tfrecord.zz"
LAYOUT = "nhwc"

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


class Shape(NamedTuple):
    """What records must have in common to share a batch."""

    board_size: int
    input_features: str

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


def to_examples(columns: Mapping[str, Any]) -> Examples:
    """Turns a batch of records to the mover's side. All columns but `x` must be float32."""
    sign = columns["to_play"]
    return Examples(
        columns["x"],
        -sign * columns["komi"],
        columns["legal"],
        columns["pi"],
        sign * columns["value_target"],
        sign * columns["score"],
        sign[:, None] * columns["ownership"],
        *(columns[key] for key in WEIGHT_KEYS),
    )


def transform(examples: Examples, symmetry: np.ndarray) -> Examples:
    """Applies one of the eight symmetries, [B], to each NumPy example."""
    batch, size, _, num_planes = examples.planes.shape
    rows = np.arange(batch)[:, None]
    actions = symmetries.permutations(size)[symmetry]
    points = actions[:, :-1]
    planes = examples.planes.reshape(batch * size * size, num_planes)
    return examples._replace(
        planes=planes.take(rows * size * size + points, axis=0).reshape(examples.planes.shape),
        legal=examples.legal[rows, actions],
        policy=examples.policy[rows, actions],
        ownership=examples.ownership[rows, points],
    )
