"""Reads `metrics.jsonl`, keeping all of it that is sound."""

import typing
from typing import Any, NamedTuple

from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE
from minigo.match.score import Score
from rl_loop.run import checked
from rl_loop.run.metrics import Metrics

_TYPES = typing.get_type_hints(Metrics, include_extras=True)
_ALWAYS = (
    "generation",
    "games",
    "positions",
    "evaluations",
    "seconds",
    "step",
    "examples",
    "trunk_layers",
    "conv_width",
    "num_readouts",
    "matches",
    "promoted",
    "evaluation_seconds",
)
_IF_RATED = ("elo", "elo_low", "elo_high")
_IF_ON_SCALE = ("scale", "rating", "rating_low", "rating_high", "rated_readouts")
_SIZES = range(MIN_BOARD_SIZE, MAX_BOARD_SIZE + 1)
_NUMBERS_OF_ACTIONS = {size**2 + 1 for size in _SIZES}


class Contents(NamedTuple):
    """What a file of metrics holds."""

    history: list[Metrics]  # oldest first, each generation once
    damage: list[str]  # one phrase for each line that lost a key or was left out


def parse(data: bytes) -> Contents:
    by_generation: dict[int, Metrics] = {}
    damage = []
    for number, text in enumerate(data.splitlines(), 1):
        if not text.strip():
            continue
        try:
            line, wrong = _sound_part(checked.parse(text))
            if by_generation.setdefault(line["generation"], line) is not line:
                raise ValueError(f"it repeats generation {line['generation']}")
        except ValueError as error:
            damage.append(f"line {number} is left out, since {error}")
        else:
            damage += [f"line {number} has an impossible {key!r}" for key in wrong[:1]]
    return Contents([by_generation[number] for number in sorted(by_generation)], damage)


def _sound_part(fields: Any) -> tuple[Metrics, list[str]]:
    """The line without its wrong keys, and those keys. Raises if it cannot do without them."""
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    suspects = _TYPES if not _is_a(fields, Metrics) else ()  # One check is quicker than fifty.
    wrong = [key for key in suspects if key in fields and not _is_a(fields[key], _TYPES[key])]
    line = {key: value for key, value in fields.items() if key not in wrong}
    wrong += _inconsistent_keys(line)
    line = {key: value for key, value in line.items() if key not in wrong}
    for key in _ALWAYS + (_IF_RATED if line.get("matches") else ()):
        if key not in line:
            raise ValueError(f"its {key!r} is {'impossible' if key in wrong else 'missing'}")
    return typing.cast(Metrics, line), wrong


def _is_a(value: Any, kind: Any) -> bool:
    try:
        checked.convert(value, kind)
    except ValueError:
        return False
    return True


def _is_sound_board(size: str, figures: dict[str, Any]) -> bool:
    is_whole = not figures.get("matches") or figures.keys() >= set(_IF_RATED)
    return size in map(str, _SIZES) and is_whole and not _inconsistent_keys(figures)


def _inconsistent_keys(line: dict[str, Any]) -> list[str]:
    """Those whose values have the right types, and still cannot be."""
    matches, anchor_matches = line.get("matches", []), line.get("anchor_matches", [])
    opponents = {match["opponent"] for match in matches} - {"random"}
    is_sound = {
        "matches": all(Score.of(match).games for match in matches)
        and all(isinstance(opponent, int) for opponent in opponents),
        "anchor_matches": bool(matches) and all(Score.of(match).games for match in anchor_matches),
        "first_moves": len(line.get("first_moves", ())) in _NUMBERS_OF_ACTIONS,
        "board_size": line.get("board_size") in _SIZES,
        "boards": all(_is_sound_board(*each) for each in line.get("boards", {}).items()),
    }
    is_whole = bool(matches) and line.keys() >= set(_IF_ON_SCALE)
    is_sound |= dict.fromkeys(_IF_ON_SCALE, is_whole)
    is_sound["reference_matches"] = is_whole and all(
        Score.of(match).games and isinstance(match["opponent"], str)
        for match in line.get("reference_matches", [])
    )
    return [key for key in is_sound if key in line and not is_sound[key]]
