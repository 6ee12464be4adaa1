"""The named sets of input planes. Models and records carry the name, so a set never changes."""

from __future__ import annotations

from minigo.errors import InputError

DEFAULT = "tactical"
MINIGO_SETS = ("agz", "mlperf07")


def _history(plies: int) -> tuple[str, ...]:
    return tuple(f"{side}_{age}_plies_ago" for age in range(plies) for side in ("own", "opposing"))


# "Own" is the player to move. `minigo.features` computes the planes.
# A new set goes last.
PLANE_NAMES: dict[str, tuple[str, ...]] = {
    "tactical": (
        "on_board",
        "own",
        "own_1_liberty",
        "own_2_liberties",
        "own_3_liberties",
        "opposing",
        "opposing_1_liberty",
        "opposing_2_liberties",
        "opposing_3_liberties",
        "empty_but_illegal",
        "last_move",
        "move_before_last",
        "black_to_play",
        "last_move_was_pass",
        "captures",
        "self_atari",
        "own_in_ladder",
        "opposing_in_ladder",
        "own_ladder_atari",
        "opposing_ladder_atari",
        "own_escape",
    ),
    # Minigo's two sets.
    "agz": (*_history(8), "black_to_play"),
    "mlperf07": (
        *_history(4),
        "black_to_play",
        "1_liberty",
        "2_liberties",
        "3_or_more_liberties",
        "captures",
    ),
}


def num_planes(name: str) -> int:
    """How many planes a feature set has."""
    if name not in PLANE_NAMES:
        raise InputError(f"unknown feature set {name!r}; known: {', '.join(PLANE_NAMES)}")
    return len(PLANE_NAMES[name])


def number(name: str) -> int:
    """What stands for a feature set's name in kernels. It is never stored."""
    num_planes(name)
    return list(PLANE_NAMES).index(name)


def turn_plane(name: str) -> int:
    """The plane of a feature set that is all ones if Black is to play."""
    return PLANE_NAMES[name].index("black_to_play")
