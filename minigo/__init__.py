"""Go itself: rules, input planes, search, CPU inference, self-play, matches and the model file.

The names in `__all__` are the Python API, which docs/python.md describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from minigo import _aliases, _api

__all__ = [
    "BLACK",
    "WHITE",
    "Assessment",
    "Candidate",
    "Evaluator",
    "Game",
    "IllegalMoveError",
    "InputError",
    "MatchConfig",
    "MinigoError",
    "NetworkConfig",
    "Position",
    "Prediction",
    "Rating",
    "Score",
    "SearchConfig",
    "SelfPlayConfig",
    "TrainingGame",
    "analyse",
    "choose_move",
    "from_gtp",
    "load_model",
    "match_rating",
    "play_match",
    "self_play",
    "to_gtp",
]

if TYPE_CHECKING:
    from minigo.architecture import NetworkConfig
    from minigo.config import MatchConfig, SearchConfig, SelfPlayConfig
    from minigo.errors import InputError, MinigoError
    from minigo.evaluator import Evaluator, Prediction
    from minigo.game import BLACK, WHITE, Game, TrainingGame, from_gtp, to_gtp
    from minigo.go.position import IllegalMoveError, Position
    from minigo.inference.cpu_evaluator import load_model
    from minigo.match.referee import play_match
    from minigo.match.score import Rating, Score, match_rating
    from minigo.play.advice import Assessment, analyse, choose_move
    from minigo.search.analysis import Candidate
    from minigo.selfplay import self_play
else:
    __getattr__, __dir__ = _api.on_first_use(
        __name__,
        {
            "minigo.architecture": ["NetworkConfig"],
            "minigo.config": ["MatchConfig", "SearchConfig", "SelfPlayConfig"],
            "minigo.errors": ["InputError", "MinigoError"],
            "minigo.evaluator": ["Evaluator", "Prediction"],
            "minigo.game": ["BLACK", "WHITE", "Game", "TrainingGame", "from_gtp", "to_gtp"],
            "minigo.go.position": ["IllegalMoveError", "Position"],
            "minigo.inference.cpu_evaluator": ["load_model"],
            "minigo.match.referee": ["play_match"],
            "minigo.match.score": ["Rating", "Score", "match_rating"],
            "minigo.play.advice": ["Assessment", "analyse", "choose_move"],
            "minigo.search.analysis": ["Candidate"],
            "minigo.selfplay": ["self_play"],
        },
    )

_aliases.install()
