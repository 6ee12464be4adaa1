"""The loop: workers play, the trainer follows at a set pace, and each generation is rated.

`run_stages` goes through the stages, `run_stage` repeats `advance` until one ends, and `advance` is
one turn. `rl_loop.pacing` makes the decisions, and `rl_loop.generations` stores the results.

Only this thread changes the run's state. Others read games, draw batches, write files, hold matches
and prune; `rl_loop.background` has their means.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from minigo import files, model_file
from minigo.errors import MinigoError
from preprocessing.queues import ServiceAwayError
from rl_loop import stages
from rl_loop.background.lane import Lane
from rl_loop.background.sampler import Sampler
from rl_loop.config import LoopConfig
from rl_loop.evaluation.chronicle import Chronicle
from rl_loop.evaluation.panel import Panel
from rl_loop.generations import Generations, lacks_metrics
from rl_loop.pacing import Action, Pacer, owes_a_generation, progress
from rl_loop.report.monitor import Monitor
from rl_loop.run import events
from rl_loop.run.heartbeat import Heartbeat
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.training import trainers
from rl_loop.training.learner import Learner
from rl_loop.workers import supply
from rl_loop.workers.handout import Handout
from rl_loop.workers.supply import GameSupply


class Ongoing(NamedTuple):
    """What lasts from stage to stage."""

    run: RunDirectory
    state: LoopState
    history: list[Metrics]
    heartbeat: Heartbeat


class Parts(NamedTuple):
    """What works together in one stage. The next stage gets new workers and a new trainer."""

    config: LoopConfig
    state: LoopState
    pacer: Pacer
    games: GameSupply
    learner: Learner
    generations: Generations
    monitor: Monitor


def run_loop(
    run: RunDirectory,
    config: LoopConfig,
    should_stop: Callable[[], bool],
    setup: trainers.TrainingSetup | None = None,
) -> tuple[LoopState, list[Metrics]]:
    """Runs to the configured end or until asked to stop. The caller holds `run.exclusive()`."""
    setup = setup or trainers.TrainingSetup(run, config)
    with Heartbeat(run) as heartbeat:
        ongoing = resume(run, config, heartbeat, changes={})
        run_stages(ongoing, config, setup, should_stop)
    return ongoing.state, ongoing.history


def resume(
    run: RunDirectory, config: LoopConfig, heartbeat: Heartbeat, changes: events.Changes
) -> Ongoing:
    """Reads where the run is, and records this start with the `changes` of its flags."""
    history = run.read_metrics()
    state = LoopState.load(run, history)
    events.record(run, events.Event.at(state, "start", changes=changes))
    heartbeat.note_totals(state, progress(config, state))
    files.remove_partial_files(run.root)
    return Ongoing(run, state, history, heartbeat)


def run_stages(
    ongoing: Ongoing,
    config: LoopConfig,
    setup: trainers.TrainerStarter,
    should_stop: Callable[[], bool],
    start_workers: supply.StartWorkers | None = None,
) -> None:
    run, state, history, _ = ongoing
    if run.newest_generation() is None and state.generation == 0:
        first = stages.now(config, state)
        model_file.save(setup.untrained(first.network), run.model(0))

    is_unfinished = owes_a_generation(config, state) or lacks_metrics(state, history)
    goes_on = progress(config, state) < 1 or is_unfinished
    while goes_on:
        staged = stages.enter(run, stages.now(config, state))
        try:
            with _started(ongoing, staged, setup, should_stop, start_workers) as parts:
                goes_on = run_stage(parts, should_stop)
        except ServiceAwayError:
            if not should_stop():  # Otherwise it is only that nobody waited.
                raise
            break


def run_stage(parts: Parts, should_stop: Callable[[], bool]) -> bool:
    """Plays and trains until the run ends, is stopped or outgrows its stage; True for the last."""
    config, state, pacer, games, learner, generations, monitor = parts
    games.prune_now()
    generations.publish()  # In case a kill interrupted that.

    stage, is_outgrown = stages.count_begun(config, state), False
    while not should_stop() and pacer.progress() < 1:
        if is_outgrown := stages.count_begun(config, state) != stage:
            break
        advance(parts, should_stop)

    games.stop()
    if owes_a_generation(config, state) and not (is_outgrown or should_stop()):
        generations.close()
    generations.wait()
    learner.save()
    generations.wait()
    games.prune_now()
    monitor.stage_follows = is_outgrown
    return is_outgrown


def advance(parts: Parts, should_stop: Callable[[], bool]) -> None:
    """Takes in fresh games, and then waits, trains or closes the generation."""
    _, _, pacer, games, learner, generations, monitor = parts
    games.check()
    generations.check()
    games.take_games(learner.trainer, should_stop)
    monitor.watch(games.workers.silences(), games.workers.starting())

    match pacer.next_action(learner.trainer, len(games.windows)):
        case Action.WAIT:
            games.wait()
        case Action.TRAIN:
            learner.train(games.backlog)
        case Action.CLOSE_GENERATION:
            if pacer.is_last_generation():
                games.stop()
            generations.close()

    if pacer.is_checkpoint_due():
        learner.save()


@contextlib.contextmanager
def _started(
    ongoing: Ongoing,
    config: LoopConfig,
    setup: trainers.TrainerStarter,
    should_stop: Callable[[], bool],
    start_workers: supply.StartWorkers | None,
) -> Iterator[Parts]:
    """Starts and stops the parts of a stage. After a failure it saves what it can."""
    run, state, history, heartbeat = ongoing
    pacer, handout = Pacer(config, state), Handout(run, config, state)
    rng = np.random.default_rng([config.seed, state.examples] if config.seed else None)
    is_over = threading.Event()
    handout.give_best(history)

    def announce(line: Metrics) -> None:
        monitor.generation(line)
        if handout.is_gated and line["matches"]:
            handout.give_best(history)

    with (
        supply.started(run, config, state, pacer, should_stop, start_workers) as games,
        # Workers play while TensorFlow loads.
        setup.start(config.network, should_stop, config.mix.sizes) as trainer,
        Monitor(run, config, state, history, heartbeat) as monitor,
        Lane("matches") as matches,
        Lane("disk") as disk,
        Lane("sampler") as sampling,
    ):
        pacer.on_progress = monitor.update
        handout.receivers = lambda: max(len(games.workers.workers), heartbeat.status.writers)
        sampler = Sampler(games.windows, rng, sampling, trainer.batches_on_a_board)
        learner = Learner(trainer, sampler, state, pacer, handout, disk)
        games.training.make_room_for(int(2 * learner.examples_in_a_turn / config.sample_reuse))
        chronicle = Chronicle(
            run=run,
            history=history,
            judge=Panel(run, config, games.workers, rng.spawn(1)[0]),
            lane=matches,
            announce=announce,
            should_stop=lambda: is_over.is_set() or should_stop(),
        )
        generations = Generations(
            run=run,
            config=config,
            state=state,
            pacer=pacer,
            supply=games,
            learner=learner,
            handout=handout,
            chronicle=chronicle,
            disk=disk,
        )
        monitor.announce(str(games.workers), str(setup), trainer.estimator.step, len(games.windows))
        try:
            yield Parts(config, state, pacer, games, learner, generations, monitor)
        except (MinigoError, OSError):
            with contextlib.suppress(MinigoError, OSError):  # Diverged, or no room.
                learner.save()
            raise
        finally:
            is_over.set()
