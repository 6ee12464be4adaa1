"""Turns the variants of `minigo compare` into the commands of its trials."""

import functools
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from flags import configs
from flags.definitions import DEFAULTS_VARIANT
from flags.settings import Settings
from minigo.errors import InputError
from preprocessing import record_files
from rl_loop import console
from rl_loop.commands import loop, loop_settings, train, validate
from rl_loop.experiment import starts
from rl_loop.experiment.plan import Plan
from rl_loop.experiment.trials import Trial
from rl_loop.run.run_directory import RunDirectory

START, _FROZEN = "start", "frozen"  # the folders of the run that is branched, and of the games
# Flags that would make trials unequal, or have them share their results.
_SET_BY_COMPARE = ("base_dir", "minutes", "iterations", "seed", "training_seed", "use_bt")
_SET_FOR_FROZEN = ("work_dir", "export_path", "use_synthetic_data", *train.BENCHMARKS)
_UNRATED = ("--eval_share=0", "--anchor=")  # The tournament at the end does the rating.
# By default a trial on frozen games sees them twice, within these numbers of examples.
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 4096, 400_000


class Variant(NamedTuple):
    """One set of flags, and its trials."""

    name: str
    settings: Settings  # of the command that trains
    trials: list[Trial]


def variants(plan: Plan, root: Path) -> list[Variant]:
    """Refuses any variant that could not start, before the first has taken its time."""
    make = _FrozenTrials(plan, root) if plan.frozen else _LoopTrials(plan, root)
    found = []
    for number, place in enumerate(plan.chosen, 1):
        name = plan.variants[place]
        try:
            flags = _flags(name, plan, make.command)
            settings = make.checked(flags)
        except InputError as error:
            raise InputError(f"--variant={name[:200]}: {error}") from None
        trials = [
            make.trial(
                title=f"variant {number} ({name}), seed {seed}",
                folder=root / f"variant-{place + 1}" / f"seed-{seed}",
                flags=[*flags, f"--seed={plan.seed_of(place, seed)}"],
            )
            for seed in range(1, plan.seeds + 1)
        ]
        found.append(Variant(name, settings, trials))
    return found


def remove_starts(root: Path) -> None:
    for name in (START, _FROZEN):
        shutil.rmtree(root / name, ignore_errors=True)


def _settings(command: ModuleType, flags: Sequence[str]) -> Settings:
    return Settings(command.__name__.rpartition(".")[2], command.FLAGS, flags)


def _name(flag: str) -> str:
    return flag.removeprefix("--").partition("=")[0]


def _flags(variant: str, plan: Plan, command: ModuleType) -> list[str]:
    """The plan's flags, with the variant's in place of any of the same names."""
    try:
        words = [] if variant == DEFAULTS_VARIANT else shlex.split(variant)
    except ValueError as error:
        raise InputError(str(error)) from None
    own = _settings(command, words)
    if own.positional:
        raise InputError(f"{own.positional[0]!r} is not a flag; write --name=value")
    shared = plan.flags
    if plan.frozen:  # The others are for the tournament.
        shared = tuple(flag for flag in shared if _name(flag) in (*train.FLAGS, "preset"))
    flags = {_name(flag): flag for flag in (*shared, *own.given_flags())}
    for name in flags.keys() & {*_SET_BY_COMPARE, *_SET_FOR_FROZEN}:
        raise InputError(f"trials cannot have a --{name} of their own")
    return list(flags.values())


class _LoopTrials:
    """Loops that learn from zero, or that continue copies of one run."""

    command = loop

    def __init__(self, plan: Plan, root: Path) -> None:
        self._start = RunDirectory(root / START)  # It does not exist if they learn from zero.
        self._is_branched = plan.branch_from is not None
        self._minutes = plan.minutes
        if plan.branch_from:
            starts.branch(Path(plan.branch_from), self._start.root)
            self._minutes += starts.age_in_minutes(self._start)

    def checked(self, flags: list[str]) -> Settings:
        settings, _ = loop_settings.fitted(_settings(loop, [*_UNRATED, *flags]), self._start)
        if loop.build_config(settings).bigtable:
            raise InputError("trials cannot share the Bigtable that their run uses")
        return settings

    def trial(self, title: str, folder: Path, flags: list[str]) -> Trial:
        run = folder / "run"
        command = ["loop", *_UNRATED, *flags, f"--base_dir={run}", f"--minutes={self._minutes}"]
        trial = Trial(title, folder, [command], model=run, minutes=self._minutes)
        if self._is_branched:
            return trial._replace(prepare=functools.partial(starts.branch, self._start.root, run))
        return trial


class _FrozenTrials:
    """Training on the same games, and then losses on the same held-out games."""

    command = train

    def __init__(self, plan: Plan, root: Path) -> None:
        self._games = starts.freeze(plan.frozen, root / _FROZEN)
        examples = record_files.survey([str(self._games.training)], console.warn).examples
        self._examples = max(_FEWEST_EXAMPLES, min(2 * examples, _MOST_EXAMPLES))

    def checked(self, flags: list[str]) -> Settings:
        settings = _settings(train, self._with_length(flags))
        configs.training(settings)
        configs.custom(settings)
        return settings

    def trial(self, title: str, folder: Path, flags: list[str]) -> Trial:
        model = folder / "model.safetensors"
        training = ["train", str(self._games.training.absolute()), f"--export_path={model}"]
        validation = ["validate", str(self._games.holdout.absolute()), f"--load_file={model}"]
        validation += [x for x in flags if _name(x) in validate.FLAGS and _name(x) != "load_file"]
        return Trial(title, folder, [[*training, *self._with_length(flags)], validation], model)

    def _with_length(self, flags: list[str]) -> list[str]:
        has_length = {"steps_to_train", "num_examples"} & set(map(_name, flags))
        return flags if has_length else [*flags, f"--num_examples={self._examples}"]
