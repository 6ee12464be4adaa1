"""The models that the page may choose among. It names them by ids, which are never paths."""

import functools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from minigo import board_mix, model_file
from minigo.errors import InputError
from minigo.evaluator import Evaluator
from minigo.model_file import Model
from rl_loop.evaluation import standings
from rl_loop.evaluation.evaluators import EvaluatorMaker
from rl_loop.run import board_history
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory

_LOADED_MODELS = 8


class Opponent(NamedTuple):
    """A model that is ready to play."""

    model: Model
    evaluator: Evaluator


class _Offer(NamedTuple):
    path: Path
    group: str
    name: str  # in a game's record
    label: str  # in a list


class Roster:
    """Model files, and the generations of runs that may still be going on."""

    def __init__(self, paths: Sequence[Path], make_evaluator: EvaluatorMaker) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._make_evaluator = make_evaluator
        self._offers: dict[str, _Offer] = {}
        self._lock = threading.Lock()
        self._load = functools.lru_cache(_LOADED_MODELS)(self._read)

    def listing(self) -> list[dict[str, Any]]:
        """What is on offer now. The first is the default, and a run's newest come first."""
        offers = {}
        for number, path in enumerate(self._paths):
            found = _generations(path) if path.is_dir() else {0: _single(path)}
            offers.update({f"{number}-{generation}": found[generation] for generation in found})
        self._offers = offers
        return [
            {"id": key, "group": offer.group, "name": offer.name, "label": offer.label}
            for key, offer in offers.items()
        ]

    def opponent(self, key: str) -> Opponent:
        if key not in self._offers:
            self.listing()
        offer = self._offers.get(key)
        if offer is None or not offer.path.exists():
            raise InputError("that model is no longer there; choose another")
        with self._lock:
            # After a rollback, a generation's number stands for another model.
            return self._load(offer.path, offer.path.stat().st_mtime_ns)

    def _read(self, path: Path, written: int) -> Opponent:
        model = model_file.load(path)
        return Opponent(model, self._make_evaluator(model))


def _single(path: Path) -> _Offer:
    name = _printable(path.name.removesuffix(model_file.SUFFIX))
    file = path if path.exists() else model_file.PACKAGED.get(str(path), path)
    return _Offer(file, "Models", name, name)


def _generations(folder: Path) -> dict[int, _Offer]:
    run, name = RunDirectory(folder), _printable(folder.resolve().name)
    models = model_file.numbered_models(run.models) or model_file.numbered_models(folder)
    size = run.metrics.stat().st_size if run.metrics.exists() else 0
    ratings = _ratings(folder, size) if size else {}
    return {
        generation: _Offer(
            path=path,
            group=_printable(str(folder)),
            name=f"{name} #{generation}",
            label=f"Generation {generation}, {ratings.get(generation, 'not rated')}",
        )
        for generation, path in reversed(models.items())
    }


@functools.lru_cache(maxsize=16)
def _ratings(folder: Path, metrics_size: int) -> dict[int, str]:
    """In words, by generation. A long run's metrics are read again only when they have changed."""
    history = RunDirectory(folder).read_metrics(warn=lambda damage: None)
    main_size = board_history.main_size(history)
    board = f" on {board_mix.name(main_size)}" if main_size else ""
    return {line["generation"]: _rating(line) + board for line in history if line["matches"]}


def _rating(line: Metrics) -> str:
    if rating := standings.on_scale(line):
        return f"rating {rating.elo:.0f} ±{(rating.elo_high - rating.elo_low) / 2:.0f}"
    return f"{line['elo']:.0f} Elo above random"


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()  # File names need not be UTF-8.
