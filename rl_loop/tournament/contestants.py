"""Players in a form that can be sent to another machine, and known again on another day."""

import dataclasses
import functools
import hashlib
from pathlib import Path
from typing import NamedTuple, Self

from dual_net.custom_file import CustomFile
from minigo import model_file
from minigo.config import SearchConfig
from minigo.errors import CustomCodeError
from minigo.evaluator import UniformEvaluator
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.model_file import Model
from rl_loop.evaluation import engines, players, scale
from rl_loop.evaluation.evaluators import EvaluatorMaker
from rl_loop.evaluation.players import Entrant

_COST_OF_A_PROGRAM = 200_000_000  # GNU Go's, roughly
# Later fields of SearchConfig are in a key only where they are set, so that stored keys stay valid.
_FIRST_SEARCH_FIELDS = 16


class Contestant(NamedTuple):
    """A player. Two with the same `key` play alike, whatever their names."""

    name: str
    key: str
    model: Model | None = None  # None: the name says who it is
    search: SearchConfig | None = None
    is_reference: bool = False
    custom: CustomFile | None = None  # for its trunk, where that is not the tournament's file

    @classmethod
    def of_model(
        cls, name: str, model: Model, search: SearchConfig, custom: CustomFile | None = None
    ) -> Self:
        return cls(name, _fingerprint(model, search), model, search, custom=custom)

    @classmethod
    @functools.cache
    def of_reference(cls, reference: scale.Reference, folder: Path = scale.FOLDER) -> Self:
        if reference.search is None:
            return cls(scale.RANDOM, scale.RANDOM)
        model = reference.load(folder)
        key = scale.PREFIX + _fingerprint(model, reference.search)
        return cls(reference.name, key, model, reference.search, is_reference=True)

    @classmethod
    def parse(cls, text: str, search: SearchConfig) -> Self:
        """Reads what `players.parse_entrant` reads."""
        if text.startswith(scale.PREFIX):
            return cls.of_reference(scale.find_reference(text))
        entrant = players.parse_entrant(text, search, 0, lambda model: UniformEvaluator())
        if entrant.network is None:
            return cls(entrant.name, entrant.name + engines.other_network(entrant.name))
        return cls.of_model(entrant.name, model_file.load(entrant.name), search)

    @property
    def is_program(self) -> bool:
        return self.model is None and players.is_program(self.name)

    @property
    def cost(self) -> float:
        """As `players.move_cost` counts it."""
        return _COST_OF_A_PROGRAM if self.is_program else players.move_cost(self.model, self.search)

    def entrant(self, make_evaluator: EvaluatorMaker, gtp_timeout: float) -> Entrant:
        if self.model is None or self.search is None:
            return players.parse_entrant(self.name, SearchConfig(), gtp_timeout)
        maker = CpuEvaluator if self.is_reference else make_evaluator
        try:
            return players.loaded_entrant(self.model, self.name, self.search, maker)
        except CustomCodeError as error:
            raise CustomCodeError(f"{self.name}: {error}") from error


def _fingerprint(model: Model, search: SearchConfig) -> str:
    stated = {
        field.name: getattr(search, field.name)
        for place, field in enumerate(dataclasses.fields(search))
        if place < _FIRST_SEARCH_FIELDS or getattr(search, field.name) != field.default
    }
    digest = hashlib.sha256(repr(stated).encode())
    for name in sorted(model.weights):
        digest.update(model.weights[name].tobytes())
    return digest.hexdigest()[:20]
