"""Turns what a user names into a tournament's players."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minigo import model_file
from minigo.config import SearchConfig
from minigo.errors import InputError
from rl_loop.evaluation import players, scale
from rl_loop.tournament.contestants import Contestant

MAX_PLAYERS = 200
_GENERATIONS_OF_A_RUN = 12


def contestants(names: Sequence[str], search: SearchConfig) -> list[Contestant]:
    """A folder of models stands for all of them, and so does a run that is named alone."""
    texts = [text for name in names for text in _expanded(name, is_alone=len(names) == 1)]
    if len(texts) > MAX_PLAYERS:
        raise InputError(f"a tournament takes at most {MAX_PLAYERS} players, not {len(texts):,}")
    return [Contestant.parse(text, search) for text in texts]


def _expanded(name: str, is_alone: bool) -> list[str]:
    if name == scale.RANDOM or name.startswith(scale.PREFIX) or players.is_program(name):
        return [name]
    folder = Path(name).expanduser()
    if generations := model_file.numbered_models(folder / "models"):
        return _spread(generations) if is_alone else [name]
    return sorted(map(str, folder.glob(f"[!.]*{model_file.SUFFIX}"))) or [name]


def _spread(generations: dict[int, Path]) -> list[str]:
    """Early generations differ most, so the gaps between those that are taken grow."""
    paths = [str(path) for number, path in generations.items() if number or len(generations) == 1]
    if len(paths) <= _GENERATIONS_OF_A_RUN:
        return paths
    widening = np.geomspace(1, len(paths) - _GENERATIONS_OF_A_RUN + 1, _GENERATIONS_OF_A_RUN)
    return [paths[round(extra) - 1 + taken] for taken, extra in enumerate(widening)]
