"""Answers "do these flags learn better?", with an interval that includes the spread between seeds.

    minigo compare --base_dir=runs/reuse --minutes=5 --variant= --variant='--sample_reuse=6'

Each --variant learns --seeds times, for --minutes each, and a tournament then rates the results.
The first variant is the baseline; `--variant=` changes nothing. Any flag of `loop` applies to all.
With --frozen they train on the same games instead, and held-out losses and speeds are compared too.
The same command goes on after a stop, and more seeds or variants extend the experiment.
"""

import dataclasses
import os
import secrets
from pathlib import Path
from typing import Any

from flags import configs
from flags.definitions import DEFAULTS_VARIANT
from flags.settings import Settings, fields_of
from minigo import files, model_file, warmup
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from preprocessing.config import InputConfig
from rl_loop import console, signals
from rl_loop.benchmarks import core_benchmarks
from rl_loop.commands import compare_trials, loop, match_settings, rate
from rl_loop.commands.compare_trials import Variant
from rl_loop.evaluation import scale
from rl_loop.experiment import results, trials
from rl_loop.experiment.plan import Plan
from rl_loop.experiment.results import Arm
from rl_loop.run.run_directory import RunDirectory
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.entries import MAX_PLAYERS
from rl_loop.tournament.ledger import Ledger
from rl_loop.tournament.tournament import Tournament

_OWN_FLAGS = (
    "base_dir",
    "variant",
    "seeds",
    "minutes",
    "branch_from",
    "frozen",
    "cores_per_trial",
    "rating_margin",
    "max_games",
)
_NOT_FOR_TRIALS = (*_OWN_FLAGS, "seed", "json")
_MATCH_FLAGS = (*fields_of(MatchConfig), "num_eval_readouts")
_SPEED_SECONDS = 1.0

ARGUMENTS = ""
FLAGS = (
    *_OWN_FLAGS,
    *(name for name in loop.FLAGS if name not in ("iterations", "base_dir", "minutes")),
    "steps_to_train",
    "num_examples",
    "load_file",
    *fields_of(InputConfig),
)
MAIN_FLAGS = (*_OWN_FLAGS, "steps_to_train", "preset", "seed", "json")
DEFAULTS = {"minutes": 10, "rating_margin": 30}


def run(settings: Settings) -> dict[str, Any]:
    root = settings.required_path("base_dir")
    match_settings.require_workers(settings)
    cores = trials.core_sets(settings.cores_per_trial)
    _plan(settings, Plan.load(root))  # Wrong input leaves no trace.
    with files.exclusive(root, f"another `compare` is running in {root}"):
        plan = _plan(settings, Plan.load(root))
        variants = _begin(plan, root)
        in_turn = [variant.trials[seed] for seed in range(plan.seeds) for variant in variants]
        if not all(trial.record().is_finished for trial in in_turn):
            console.say(f"{_describe(plan)}. Ctrl-C is safe, and the same command goes on.")
            warmup.compile_kernels(console.note, parts=list(warmup.PARTS))
            with signals.deferred() as should_stop:
                trials.run_all(in_turn, cores, should_stop)
        return _conclude(plan, variants, _with_shared_flags(settings, plan, root), root)


def _plan(settings: Settings, stored: Plan | None) -> Plan:
    """What is given, over what the experiment has stored."""
    branch_from = settings.path("branch_from")
    asked = Plan(
        flags=tuple(sorted(settings.given_flags(leave_out=_NOT_FOR_TRIALS))),
        minutes=settings.minutes,
        branch_from=os.path.abspath(branch_from) if branch_from else None,
        frozen=tuple(_records_of(name) for name in settings.frozen or ()),
        seed=settings.seed or secrets.randbelow(2**30),
        seeds=settings.seeds,
    )
    if stored:
        _require_same_trials(settings, asked, stored)
    plan = stored or asked
    if settings.given("seeds"):
        plan = dataclasses.replace(plan, seeds=settings.seeds)
    if settings.variant:
        is_alone = len(settings.variant) == 1
        plan = plan.choosing(
            [DEFAULTS_VARIANT, *settings.variant] if is_alone else settings.variant
        )

    if not plan.chosen:
        raise InputError("name what to try, as in --variant= --variant='--sample_reuse=6'")
    if len(plan.chosen) * plan.seeds > MAX_PLAYERS:
        raise InputError(f"an experiment takes at most {MAX_PLAYERS} trials; give fewer --seeds")
    if plan.frozen and plan.branch_from:
        raise InputError("--frozen trains outside any loop; drop --branch_from, or try --load_file")
    if not (plan.frozen or plan.minutes):
        raise InputError("trials need an end; give --minutes above 0")
    return plan


def _records_of(name: str) -> str:
    """A run stands for its training games."""
    if "://" in name:
        raise InputError(f"--frozen={name} is a URL; give a local or mounted path")
    path = Path(os.path.abspath(os.path.expanduser(name)))
    return str(games if (games := RunDirectory(path).selfplay).is_dir() else path)


def _require_same_trials(settings: Settings, asked: Plan, stored: Plan) -> None:
    for name in filter(settings.given, ("minutes", "branch_from", "frozen")):
        if getattr(asked, name) != getattr(stored, name):
            raise InputError(
                f"this experiment began with another --{name}; pick another --base_dir"
            )
    for flag in set(asked.flags) - set(stored.flags):
        raise InputError(
            f"this experiment began without {flag[:200]}; put that into a --variant, or pick "
            "another --base_dir"
        )


def _begin(plan: Plan, root: Path) -> list[Variant]:
    """Stores the plan, unless it is refused."""
    if plan.branch_from and root.resolve().is_relative_to(Path(plan.branch_from).resolve()):
        raise InputError("--base_dir cannot lie inside the run that is copied into it")
    if is_new := Plan.load(root) is None:
        plan.save(root)  # It marks the folder as ours, before anything is copied there.
    try:
        variants = compare_trials.variants(plan, root)
    except InputError:
        if is_new:  # The next try may start from something else.
            compare_trials.remove_starts(root)
            Plan.remove(root)
        raise
    plan.save(root)
    return variants


def _describe(plan: Plan) -> str:
    work = f"learning for {plan.minutes:g} minutes from zero"
    if plan.branch_from:
        work = f"continuing {plan.branch_from} for {plan.minutes:g} minutes"
    elif plan.frozen:
        work = "training on the same games"
    seeds = f"{plan.seeds} seeds" if plan.seeds > 1 else "one seed"
    return f"{len(plan.chosen)} variants with {seeds} each, {work}"


def _with_shared_flags(settings: Settings, plan: Plan, root: Path) -> Settings:
    """The flags of the tournament: those of all trials, and of the run that they branch from."""
    own = [x for x in settings.given_flags() if x not in plan.flags]
    settings = Settings("compare", FLAGS, [*plan.flags, *own], DEFAULTS)
    start = RunDirectory(root / compare_trials.START)
    return settings.inheriting(start.flags, _MATCH_FLAGS) if plan.branch_from else settings


def _conclude(
    plan: Plan, variants: list[Variant], settings: Settings, root: Path
) -> dict[str, Any]:
    """Rates the trials' models, all with the same search, and reports."""
    search = SearchConfig(settings.num_eval_readouts)
    arms = [_arm(variant, variants[0], search) for variant in variants]
    if plan.frozen:
        arms = _with_evaluator_speeds(arms, settings)
    players = [player for arm in arms for player in arm.players]
    assert players[0].model
    match = settings.build(MatchConfig, board_size=players[0].model.config.board_size)
    ledger = Ledger(match, root / "matches", keeps_sgf=False)
    tournament = Tournament(players, match, scale.for_match(match), ledger)
    console.say(f"Rating {len(players)} models at {search.num_readouts} readouts ...")
    rate.play(tournament, results.questions(arms, tournament, settings.rating_margin), settings)

    rows = results.rows(arms, tournament, is_frozen=bool(plan.frozen))
    games = sum(x.games for *_, x in ledger.matches_among({x.key for x in tournament.field}))
    zero = "GNU Go has 1800" if tournament.scale else "their mean is 0"
    shared = f" All have {' '.join(plan.flags)}." if plan.flags else ""
    method = (
        f"{_describe(plan)}.{shared}\nRatings come from {games:,} games at {search.num_readouts} "
        f"readouts; {zero}."
    )
    report = results.report(arms, rows, method)
    files.publish(root / "report.txt", f"{report}\n".encode(errors="replace"))
    console.say(f"\n{report}")
    return {"rows": rows, "seeds": plan.seeds, "report": str(root / "report.txt")}


def _arm(variant: Variant, baseline: Variant, search: SearchConfig) -> Arm:
    custom = configs.custom(variant.settings)
    players = [
        Contestant.of_model(trial.title, model_file.load(trial.model), search, custom)
        for trial in variant.trials
    ]
    changes = variant.settings.changes_against(baseline.settings)
    return Arm(variant.name, changes, players, [trial.record() for trial in variant.trials])


def _with_evaluator_speeds(arms: list[Arm], settings: Settings) -> list[Arm]:
    """Seeds do not differ in that, so each variant's first model is timed."""
    warmup.compile_kernels(console.note)
    equipment, jobs = match_settings.equipment(settings), {}
    for place, arm in enumerate(arms):
        model, custom = arm.players[0].model, arm.players[0].custom
        assert model
        evaluator = dataclasses.replace(equipment, custom=custom).evaluator_factory()(model)
        jobs[str(place)] = core_benchmarks.evaluation_job(evaluator, model)
    for arm, speed in zip(arms, core_benchmarks.rates(jobs, _SPEED_SECONDS).values(), strict=True):
        arm.records[0].figures["evaluations_per_second"] = speed
    return arms
