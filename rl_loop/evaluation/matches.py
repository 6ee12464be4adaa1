"""One of the loop's matches, in a form that can be split up and sent to other machines."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minigo import model_file
from minigo.config import MatchConfig, SearchConfig
from minigo.match.score import Score
from minigo.model_file import Model
from rl_loop.evaluation import arena, players, scale
from rl_loop.evaluation.evaluators import EvaluatorMaker


class Pairing(NamedTuple):
    """Two models, and how they are to play each other."""

    first: Model
    second: Model | None  # None: random moves
    match: MatchConfig
    search: SearchConfig
    rng: np.random.Generator
    reference: str | None = None  # a reference player, in place of `second`
    files: tuple[Path, ...] = ()  # of `first` and any `second`, for processes on this machine

    def as_json(self) -> dict[str, Any]:
        """It must have its `files`."""
        return {
            "files": [str(path.absolute()) for path in self.files],
            "match": dataclasses.asdict(self.match),
            "search": dataclasses.asdict(self.search),
            "seed": int(self.rng.integers(2**63)),
            "reference": self.reference,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Pairing":
        first, *others = map(model_file.load, fields["files"])
        return cls(
            first=first,
            second=others[0] if others else None,
            match=MatchConfig(**fields["match"]),
            search=SearchConfig(**fields["search"]),
            rng=np.random.default_rng(fields["seed"]),
            reference=fields["reference"],
        )

    def split(self, parts: int) -> list["Pairing"]:
        """Into at most `parts` matches, with each pair of games kept together."""
        games = self.match.num_evaluation_games
        pairs = [min(2, games - at) for at in range(0, games, 2)]
        shares = [sum(pairs[part::parts]) for part in range(min(parts, len(pairs)))]
        return [
            self._replace(match=dataclasses.replace(self.match, num_evaluation_games=n), rng=rng)
            for n, rng in zip(shares, self.rng.spawn(len(shares)), strict=True)
        ]

    def play(
        self,
        make_evaluator: EvaluatorMaker,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Score:
        first, second = (
            players.loaded_entrant(model, "model", self.search, make_evaluator)
            if model
            else players.random_entrant()
            for model in (self.first, self.second)
        )
        if self.reference:
            second = players.reference_entrant(scale.find_reference(self.reference))
        return arena.run_match(first, second, self.match, self.rng, should_stop=should_stop)
