"""Keeps the import paths of earlier releases working, for all five packages.

An old path gives the very module that took its place, so classes and constants are shared. Code in
this project uses only the new paths.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED_MODULES = {
    "minigo.gtp.clock": "minigo.play.clock",
    "minigo.gtp.counting": "minigo.play.counting",
    "minigo.gtp.player": "minigo.play.player",
    "minigo.gtp.table": "minigo.play.current_game",
    "rl_loop.alarms": "rl_loop.report.alarms",
    "rl_loop.anchors": "rl_loop.evaluation.anchors",
    "rl_loop.arena": "rl_loop.evaluation.arena",
    "rl_loop.cluster_benchmark": "rl_loop.benchmarks.cluster_benchmark",
    "rl_loop.core_benchmarks": "rl_loop.benchmarks.core_benchmarks",
    "rl_loop.engines": "rl_loop.evaluation.engines",
    "rl_loop.external_trainer": "rl_loop.training.external_trainer",
    "rl_loop.flag_manual": "rl_loop.commands.flag_manual",
    "rl_loop.game_source": "rl_loop.run.game_source",
    "rl_loop.handout": "rl_loop.workers.handout",
    "rl_loop.housekeeping": "rl_loop.run.housekeeping",
    "rl_loop.ladder": "rl_loop.evaluation.standings",
    "rl_loop.matches": "rl_loop.evaluation.matches",
    "rl_loop.monitor": "rl_loop.report.monitor",
    "rl_loop.other_python": "rl_loop.training.other_python",
    "rl_loop.peers": "rl_loop.benchmarks.peers",
    "rl_loop.pipeline_benchmarks": "rl_loop.benchmarks.pipeline_benchmarks",
    "rl_loop.players": "rl_loop.evaluation.players",
    "rl_loop.ratings": "rl_loop.evaluation.ratings",
    "rl_loop.run_directory": "rl_loop.run.run_directory",
    "rl_loop.state": "rl_loop.run.state",
    "rl_loop.status": "rl_loop.run.status",
    "rl_loop.table_training": "rl_loop.training.table_training",
    "rl_loop.trainers": "rl_loop.training.trainers",
    "rl_loop.training_input": "rl_loop.training.training_input",
    "rl_loop.verdict": "rl_loop.report.verdict",
}
# Names that a moved module no longer has, and where each is now. Thin forms of names that the
# project itself no longer needs are in the `_released` module of their package.
MOVED_NAMES = {
    "minigo.gtp.table": {"Table": "minigo.play.current_game.CurrentGame"},
    "rl_loop.arena": {"play_match": "rl_loop.evaluation.arena.run_match"},
    "rl_loop.ladder": {"Ladder": "rl_loop.evaluation.judge.Judge"},
    "rl_loop.players": {
        "Player": "minigo.match.movers.Mover",
        "evaluator_maker": "rl_loop._released.evaluator_maker",
    },
    "rl_loop.ratings": {"match_rating": "minigo.match.score.match_rating"},
    "rl_loop.trainers": {"Setup": "rl_loop.training.trainers.TrainingSetup"},
    "rl_loop.training_input": {
        "network": "rl_loop.training._released.network",
        "survey": "rl_loop.training._released.survey",
    },
}


class _OldPaths(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The import hook that answers for MOVED_MODULES."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED_MODULES else None

    def exec_module(self, placeholder: ModuleType) -> None:
        old_path = placeholder.__name__
        module = importlib.import_module(MOVED_MODULES[old_path])
        for old_name, place in MOVED_NAMES.get(old_path, {}).items():
            path, _, name = place.rpartition(".")
            setattr(module, old_name, getattr(importlib.import_module(path), name))
        sys.modules[old_path] = module  # An import returns whatever it then finds here.

    def get_code(self, old_path: str) -> Any:
        """For `python -m`."""
        spec: Any = importlib.util.find_spec(MOVED_MODULES[old_path])
        return spec.loader.get_code(spec.name)


def install() -> None:
    sys.meta_path.append(_OldPaths())
