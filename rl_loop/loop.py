"""The loop: workers play, the trainer follows at a set pace, and each generation is rated.

A generation is stored in three steps: the checkpoint, which holds all that the other two need;
the model; the line of metrics. A run that was killed between them finishes them when it goes on.
"""

import contextlib
import math
import time
from collections.abc import Callable

import numpy as np

from minigo import files, model_file
from minigo.errors import MinigoError
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.queues import ServiceAwayError
from preprocessing.schema import Shape
from rl_loop import console, game_source, ladder, stages, trainers
from rl_loop.config import LoopConfig
from rl_loop.handout import Handout
from rl_loop.housekeeping import Housekeeper
from rl_loop.monitor import Monitor
from rl_loop.replay import Replay
from rl_loop.run_directory import Metrics, RunDirectory
from rl_loop.state import LoopState
from rl_loop.workers import launch
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.producer import MAX_BACKLOG, ProducerConfig

_CHECKPOINT_SECONDS = 60.0
_HOLDOUT_EXAMPLES = 2048
_HOLDOUT_WINDOW = WindowConfig(window_scale=_HOLDOUT_EXAMPLES, window_memory_mb=8)
_WORKER_NICENESS = 19  # The trainer takes what it needs, and self-play gets the rest.
_SHARDS_AT_THE_END = 256
_MAX_LEADS_BEHIND = 4  # Paced workers never get further ahead than about one lead.


def progress(config: LoopConfig, state: LoopState) -> float:
    """From 0 to 1 towards the nearer of the run's ends. An open-ended run stays at 0."""
    by_time = state.seconds / (60 * config.minutes) if config.minutes else 0.0
    generations = state.generation + min(0.999, state.fresh("games") / config.games_per_generation)
    by_generations = generations / config.iterations if config.iterations else 0.0
    return min(1.0, max(by_time, by_generations))


def run_loop(
    run: RunDirectory,
    config: LoopConfig,
    should_stop: Callable[[], bool],
    setup: trainers.Setup | None = None,
) -> tuple[LoopState, list[Metrics]]:
    """Runs to the configured end or until asked to stop. The caller holds `run.exclusive()`."""
    files.remove_partial_files(run.root)
    history = run.read_metrics()
    state = LoopState.load(run, history)
    if run.newest_generation() is None and state.generation == 0:
        network = stages.planned(config, stages.reached(config, state)).network
        model_file.save(model_file.untrained(network, config.seed or None), run.model(0))
    unfinished = _has_unpublished_work(config, state) or _lacks_metrics(state, history)
    goes_on = progress(config, state) < 1 or unfinished
    while goes_on:
        setup = setup or trainers.Setup(run, config)
        staged = stages.enter(run, stages.planned(config, stages.reached(config, state)))
        try:
            goes_on = _Loop(run, staged, state, history, should_stop).run(setup)
        except ServiceAwayError:
            if not should_stop():  # Otherwise it is only that nobody waited.
                raise
            break
    return state, history


def _has_unpublished_work(config: LoopConfig, state: LoopState) -> bool:
    """Whether a run that ends now owes a last, shorter generation."""
    has_room = not config.iterations or state.generation < config.iterations
    return has_room and state.selfplay.games > 0 and state.fresh("games") > 0


def _lacks_metrics(state: LoopState, history: list[Metrics]) -> bool:
    return state.line.get("generation", 0) > (history[-1]["generation"] if history else 0)


class _Loop:
    """One stage of a run. The next starts with new workers and a new trainer."""

    def __init__(
        self,
        run: RunDirectory,
        config: LoopConfig,
        state: LoopState,
        history: list[Metrics],
        should_stop: Callable[[], bool],
    ) -> None:
        self._started = time.monotonic() - state.seconds
        self._checkpointed = time.monotonic()
        self._run = run
        self._config = config
        self._state = state
        self._history = history
        self._should_stop = should_stop
        self._rng = np.random.default_rng([config.seed, state.examples] if config.seed else None)
        self._handout = Handout(run, config, state)
        self._housekeeper = Housekeeper(run, config.storage)
        # Together the workers may be half a generation ahead, which covers the pause for matches.
        self._lead = math.ceil(config.games_per_generation / 2 / config.games_per_shard)
        self._least_backlog, self._has_skipped = math.inf, False

    def run(self, setup: trainers.Setup) -> bool:
        """Returns whether another stage follows."""
        run, config, state, stop = self._run, self._config, self._state, self._should_stop
        self._handout.give_best(self._history)
        with (
            game_source.opened(run, config, state.selfplay.cursor, stop) as self._source,
            self._start_workers() as self._workers,  # They play while TensorFlow loads.
            setup.start(config.network, stop) as self._trainer,
            Monitor(run, config, state, self._history) as self._monitor,
        ):
            self._estimator, shape = self._trainer.estimator, Shape.of(config.network)
            self._ladder = ladder.Ladder(run, config, self._workers, self._rng)
            training, holdout = self._source.reader, QueueReader(run.holdout, state.holdout.cursor)
            self._replay = Replay(training, state.selfplay, config.window, shape, console.warn)
            self._holdout = Replay(holdout, state.holdout, _HOLDOUT_WINDOW, shape, console.warn)
            self._monitor.announce(
                str(self._workers), str(setup), self._estimator.step, len(self._replay.window)
            )
            try:
                return self._play_and_train()
            except (MinigoError, OSError):
                with contextlib.suppress(MinigoError, OSError):  # Diverged, or no room.
                    self._save()
                raise

    def _play_and_train(self) -> bool:
        config, state = self._config, self._state
        self._housekeeper.prune(self._replay, self._holdout, now=True)
        self._finish_generation()
        stage, outgrown = stages.reached(config, state), False
        while not self._should_stop() and self._progress() < 1:
            if outgrown := stages.reached(config, state) != stage:
                break
            self._advance()
        self._stop_playing()
        if _has_unpublished_work(config, state) and not (outgrown or self._should_stop()):
            self._publish_generation()
        self._save()
        self._housekeeper.prune(self._replay, self._holdout, now=True)
        self._monitor.stage_follows = outgrown
        return outgrown

    def _advance(self) -> None:
        """Takes in fresh games, and then trains, closes the generation or waits."""
        config, state = self._config, self._state
        self._housekeeper.require_space()
        self._workers.check()
        with state.timing("intake"):
            self._holdout.take_all()
            while self._wants_games() and (positions := self._replay.take()):
                state.credit += config.sample_reuse * positions
            self._keep_pace()
        self._monitor.watch(self._workers.silences())

        steps = self._next_steps()
        if self._wants_games():
            with state.timing("waiting"):
                time.sleep(self._replay.reader.poll_seconds)
        elif steps > 0:
            self._train(steps)
        else:
            if state.generation + 1 == config.iterations:
                self._stop_playing()
            self._publish_generation()
        if time.monotonic() - self._checkpointed > _CHECKPOINT_SECONDS:
            self._save()

    def _keep_pace(self) -> None:
        """Holds back our own workers. Others cannot be held, so their excess pays for no steps."""
        backlog = self._replay.reader.backlog()
        self._workers.keep_pace(backlog)
        self._least_backlog = min(self._least_backlog, backlog)  # What lay there at the start.
        config, workers = self._config, len(self._workers.workers)
        # The shards that come if all games end at once.
        burst = workers * config.selfplay.parallel_games // config.games_per_shard
        slack = _MAX_LEADS_BEHIND * max(self._lead, 2 * workers) + burst
        for _ in range(int(backlog - self._least_backlog) - slack):
            if self._should_stop() or not self._replay.take():
                break
            if not self._has_skipped:
                self._has_skipped = True
                console.warn("games come faster than training uses them, so sample reuse falls")

    def _wants_games(self) -> bool:
        """Until the generation has its games, as long as training has not enough to do."""
        config, state = self._config, self._state
        if not len(self._replay.window):
            return True
        paid_for = state.credit >= self._trainer.steps_per_turn * self._trainer.batch_size
        return not paid_for and state.fresh("games") < config.games_per_generation

    def _next_steps(self) -> int:
        affordable = int(self._state.credit // self._trainer.batch_size)
        return self._trainer.next_steps(affordable, self._state.fresh_steps)

    def _train(self, steps: int) -> None:
        with self._state.timing("training"):
            estimator, window, before = self._estimator, self._replay.window, self._estimator.step
            losses = self._trainer.train(
                lambda count: window.sample(count, self._rng), steps, self._progress
            )
            self._state.note_training(estimator.step - before, self._trainer.batch_size, losses)
            if not self._config.rating.gating_win_rate:
                self._handout.give(estimator.model())

    def _publish_generation(self) -> None:
        if not self._state.fresh_steps and len(self._replay.window):
            self._train(max(1, self._next_steps()))  # Its games may not have paid for a batch.
            if not self._state.fresh_steps:  # Training was stopped.
                return
        figures = {
            "step": self._estimator.step,
            "learning_rate": self._trainer.learning_rate,
            "window": len(self._replay.window),
            "trunk_layers": self._config.network.trunk_layers,
            "conv_width": self._config.network.conv_width,
            "num_readouts": self._config.search.num_readouts,
        }
        figures |= self._holdout_losses() | self._handout.resignation_figures()
        self._state.next_generation(self._config.network.board_size, figures)
        self._save()
        self._finish_generation()
        self._housekeeper.prune(self._replay, self._holdout)

    def _finish_generation(self) -> None:
        """Does whatever is left to do for the newest generation. Safe to repeat."""
        run, state, history = self._run, self._state, self._history
        if not run.model(state.generation).exists():
            self._estimator.export(run.model(state.generation))
        if _lacks_metrics(state, history):
            line = self._ladder.judge(history, state.line, self._progress() >= 1, self._should_stop)
            if line is not None:
                history.append(line)
                run.write_metrics(history)
                self._monitor.generation(line)
        if self._config.rating.gating_win_rate:
            self._handout.give_best(self._history)
        self._source.expect(self._config.games_per_generation)

    def _holdout_losses(self) -> Metrics:
        examples = self._holdout.window.newest(_HOLDOUT_EXAMPLES)
        losses = self._estimator.evaluate(lambda: [examples]) if len(examples.value) else {}
        return {f"holdout_{name}": loss for name, loss in losses.items()}

    def _start_workers(self) -> Pool:
        run, config = self._run, self._config
        orders = ProducerConfig(
            config.selfplay,
            config.search,
            load_file=str(run.selfplay_weights),
            selfplay_dir=str(run.selfplay),
            holdout_dir=str(run.holdout),
            sgf_dir=str(run.sgf),
            holdout_pct=config.holdout_pct,
            games_per_shard=config.games_per_shard,
            sgf_every=config.sgf_every,
            by_hour=True,
            selfplay_threads=config.selfplay_threads,
            bigtable=config.bigtable,
        )
        count = config.workers if progress(config, self._state) < 1 else 0
        pace = Pace(self._lead, _WORKER_NICENESS)
        return launch.start([orders] * count, config.gpus, config.ray, pace)

    def _stop_playing(self) -> None:
        """Ends the workers and counts their last games, so that the totals match the files.

        A long queue is somebody else's work, and could take hours to read, so it stays.
        """
        self._workers.stop()
        self._holdout.take_all()
        ours_at_most = max(_SHARDS_AT_THE_END, 2 * MAX_BACKLOG * len(self._workers.workers))
        if self._replay.reader.backlog() <= self._lead + ours_at_most:
            self._state.credit += self._config.sample_reuse * self._replay.take_all()

    def _progress(self) -> float:
        """Brings the run's clock and the progress bar up to date."""
        self._state.seconds = time.monotonic() - self._started
        share = progress(self._config, self._state)
        self._monitor.update(share)
        return share

    def _save(self) -> None:
        self._progress()
        self._estimator.notes = self._state.as_notes()
        self._estimator.save_checkpoint()
        self._checkpointed = time.monotonic()
