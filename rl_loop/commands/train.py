"""Trains on record files, folders or globs, on a CPU, GPUs, a TPU or IPUs.

It starts from the checkpoint in --work_dir, or else from --load_file, or else from random weights.
With --use_bt it needs no FILES: it waits for fresh games in Bigtable, and draws from the last ones.
"""

from __future__ import annotations

import contextlib
import re
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

import dual_net
from dual_net import checkpoint, custom_file, kernels
from dual_net.config import DeviceConfig, EstimatorConfig, SummaryConfig, TrainingConfig
from dual_net.custom_file import CustomCode
from dual_net.devices import tpu
from dual_net.devices.plan import Plan
from flags import configs
from flags.settings import Settings, fields_of
from minigo import board_mix, files, model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing import remote
from preprocessing.config import BigtableConfig, InputConfig
from preprocessing.mixed_records import MixedRecords
from rl_loop import console, hardware, outputs, signals
from rl_loop.benchmarks import pipeline_benchmarks
from rl_loop.training import other_python, progress, table_training, training_input
from rl_loop.training.saving import Saver
from rl_loop.watchdog import Watchdog

if TYPE_CHECKING:
    from dual_net.estimator import Estimator, InputFn

BENCHMARKS = ("data_benchmark", "infeed_benchmark")

ARGUMENTS = "FILES..."
FLAGS = (
    "work_dir",
    "export_path",
    "load_file",
    "steps_to_train",
    "num_examples",
    "freeze",
    "board_sizes",
    *fields_of(DeviceConfig, TrainingConfig, InputConfig, NetworkConfig, SummaryConfig),
    "run_progress",
    "training_seed",
    "keep_checkpoint_max",
    "dump_graph",
    "use_synthetic_data",
    *BENCHMARKS,
    "benchmark_epochs",
    "benchmark_elements",
    *table_training.FLAGS,
    "trainer_python",
    "custom",
)
MAIN_FLAGS = (
    "export_path",
    "work_dir",
    "load_file",
    "steps_to_train",
    "train_batch_size",
    "use_gpu",
    "use_tpu",
    "use_ipu",
    "data_benchmark",
    "custom",
    "preset",
    "json",
)

_SYNTHETIC_STEPS = 256


class Outcome(NamedTuple):
    """What training in this process leaves."""

    result: dict[str, Any]  # what --json prints
    estimator: Estimator | None  # None after a benchmark


class _Job(NamedTuple):
    """What is opened and checked before any records are read."""

    device: DeviceConfig
    training: TrainingConfig
    plan: Plan
    code: CustomCode
    export_path: remote.Location | None
    watchdog: Watchdog


def run(settings: Settings) -> dict[str, Any]:
    if settings.trainer_python:
        return _run_elsewhere(settings)
    with Watchdog().watching() as watchdog:
        return run_here(settings, watchdog).result


def run_here(settings: Settings, watchdog: Watchdog | None = None) -> Outcome:
    """Trains in this process."""
    device, training = settings.build(DeviceConfig), configs.training(settings)
    table, trains = configs.bigtable(settings), not _benchmarks(settings)
    _require_compatible_flags(settings, table)
    if not table and (settings.positional or not settings.use_synthetic_data):
        training_input.require_files(settings)
    custom = configs.custom(settings)
    with progress.shown(f"Opening {hardware.describe_wanted(device)}"):
        plan = hardware.open_device(device, training)
    job = _Job(
        device=device,
        training=training,
        plan=plan,
        code=custom_file.run(custom),
        export_path=_export_path(settings) if trains else None,
        watchdog=watchdog or Watchdog(),
    )
    if table is None:
        return _run_on(settings, settings.positional, job)
    with table_training.chunk(settings, table, trains, job.watchdog) as folder:
        return _run_on(settings, [str(folder)], job)


def _require_compatible_flags(settings: Settings, table: BigtableConfig | None) -> None:
    board_mix.parse(settings.board_sizes)
    if settings.steps_to_train and settings.num_examples:
        raise InputError("--steps_to_train and --num_examples both set the length; give one")
    if settings.profile and settings.work_dir is None:
        raise InputError("--profile needs a --work_dir for its trace")
    if settings.freeze and (settings.export_path is None or settings.keras_backend == "jax"):
        raise InputError("--freeze needs an --export_path, and TensorFlow as the --keras_backend")
    if table and settings.use_synthetic_data:
        raise InputError("--use_bt and --use_synthetic_data both supply the examples; give one")
    if table:
        tpu.require_reach(settings.build(DeviceConfig), "the sample that --use_bt draws")
    if table and settings.positional:
        console.warn("with --use_bt the FILES are not read")


def _run_elsewhere(settings: Settings) -> dict[str, Any]:
    """This Python reads the tables, and the other gets their chunk and all other flags."""
    settings.build(DeviceConfig)  # These two refuse flags that contradict each other.
    configs.training(settings)
    python, table = settings.trainer_python, configs.bigtable(settings)
    _require_compatible_flags(settings, table)
    flags = settings.given_flags(leave_out=(*table_training.FLAGS, "trainer_python"))
    if table is None:
        return other_python.train(python, [*flags, *settings.positional], echo=True) or {}
    other_python.train(python, [*flags, *other_python.PROBE])  # Before hours of waiting.
    with table_training.chunk(settings, table, trains=not _benchmarks(settings)) as folder:
        return other_python.train(python, [*flags, str(folder)], echo=True) or {}


def _benchmarks(settings: Settings) -> list[str]:
    return [name for name in BENCHMARKS if getattr(settings, name)]


def _run_on(settings: Settings, names: list[str], job: _Job) -> Outcome:
    plan, export_path = job.plan, job.export_path
    records = training_input.survey_wanted(settings, names) if names else None
    benchmarks = _benchmarks(settings)
    facts = {
        "device": plan.name,
        "emulated": plan.emulated,
        "effective_batch_size": plan.effective_batch_size,
        "iterations_per_loop": plan.steps_per_execution,
        "skipped_files": records.skipped if records else 0,
    }
    if benchmarks:
        return Outcome({**facts, **_benchmark(settings, plan, records, benchmarks)}, None)

    if records and export_path:
        outputs.require_not_among(export_path, records.paths)
    steps, work_dir = _steps(settings, plan, records), settings.path("work_dir")
    refusal = f"another trainer is using {work_dir}; stop it or pick another --work_dir"
    with files.exclusive(work_dir, refusal) if work_dir else contextlib.nullcontext():
        trained = training_input.subject(settings, records)
        if work_dir is None and export_path is None and not settings.use_synthetic_data:
            console.warn("without --export_path or --work_dir the result is not saved")
        seed = settings.seed or settings.training_seed or None
        config = EstimatorConfig(
            network=trained.network,
            training=job.training,
            work_dir=work_dir,
            load_file=settings.path("load_file"),
            seed=seed,
            device=job.device,
            keep_checkpoint_max=settings.keep_checkpoint_max,
            trunk=job.code.trunk,
            extra_loss=job.code.extra_loss,
            board_sizes=trained.board_sizes,
        )
        with progress.shown("Building the network"):
            if plan.trains_through_kernels(trained.network) and not job.code.trunk:
                kernels.compile_for_training(console.note)
            estimator = dual_net.get_estimator(config, plan)
            if work_dir or export_path:  # Finding out only at the end would waste the training.
                estimator.require_kernel_agreement(console.note)
            if settings.dump_graph:
                dual_net.dump_graph(estimator, settings.required_path("dump_graph"))
        # A continued run must not see the same batches again.
        input_seed = seed and seed + estimator.step
        input_fn = training_input.input_fn(settings, plan, records, trained, input_seed)
        if records and not settings.use_synthetic_data:
            training_input.warn_if_unshuffled(settings, records)
        # Noise must not get into a checkpoint.
        saver = Saver(estimator, export_path, not settings.use_synthetic_data, job.watchdog)
        with signals.deferred() as should_stop:
            result = _train(settings, estimator, input_fn, steps, saver, should_stop)
            saver.finish()
    console.say(
        f"Trained {console.counted(result['steps'], 'step')} of {plan.effective_batch_size} on "
        f"{plan}, at {result['examples_per_second']:,.0f} examples a second: "
        f"{console.describe_losses(result)}."
    )
    if export_path is not None:
        console.say(f"Wrote {export_path}.")
    if result["steps"] < steps:
        raise KeyboardInterrupt
    if settings.freeze:
        result["saved_model"] = _freeze(estimator, str(export_path))
    return Outcome({**result, **facts, "model": export_path and str(export_path)}, estimator)


def _freeze(estimator: Estimator, export_path: str) -> str:
    from dual_net.export import saved_model  # It needs TensorFlow, which loads late.

    target = re.sub(r"(\.safetensors)?$", ".savedmodel", export_path, count=1)
    error = saved_model.export(estimator.model(), remote.locate(target), estimator.config.trunk)
    console.say(f"Wrote {target}, which is within {error:.0e} of the model.")
    return target


def _export_path(settings: Settings) -> remote.Location | None:
    if settings.export_path is None:
        return None
    path = remote.locate(settings.export_path)
    if settings.use_synthetic_data and remote.exists(path):
        raise InputError(f"--use_synthetic_data would replace {path} with a model trained on noise")
    load_file, work_dir = settings.path("load_file"), settings.path("work_dir")
    inputs = [
        *map(remote.locate, settings.positional),
        *settings.flag_files,
        settings.path("custom"),
        load_file and model_file.resolve(load_file),
        *((checkpoint.path_in(work_dir), *checkpoint.copies(work_dir)) if work_dir else ()),
    ]
    outputs.require_export_path(path, inputs)
    return path


def _benchmark(
    settings: Settings, plan: Plan, records: MixedRecords | None, names: list[str]
) -> dict[str, Any]:
    trained = training_input.subject(settings, records)
    if len(trained.board_sizes) > 1:
        raise InputError(f"--{names[0]} times one board size; give only one in --board_sizes")
    input_fn = training_input.input_fn(settings, plan, records, trained, settings.seed)
    size = (settings.benchmark_epochs, settings.benchmark_elements)
    return {
        name: pipeline_benchmarks.run(input_fn, plan, name == "infeed_benchmark", *size)
        for name in names
    }


def _steps(settings: Settings, plan: Plan, records: MixedRecords | None) -> int:
    batch = plan.effective_batch_size
    if settings.steps_to_train:
        given = settings.steps_to_train
        steps = plan.scale_steps(given, "steps_to_train")
        if plan.reference_batch_size:
            console.say(
                f"{given:,} steps at a batch of {plan.reference_batch_size} become {steps:,} steps "
                f"at the effective batch of {batch}: {steps * batch:,} examples."
            )
        return steps
    if settings.num_examples:
        if settings.num_examples < batch:
            raise InputError(
                f"--num_examples={settings.num_examples} is 0 steps at the effective batch of "
                f"{batch}; raise it or lower --train_batch_size"
            )
        return settings.num_examples // batch
    if records is None:
        return _SYNTHETIC_STEPS
    return max(1, int(records.examples * settings.filter_amount) // batch)


def _train(
    settings: Settings,
    estimator: Estimator,
    input_fn: InputFn,
    steps: int,
    saver: Saver,
    should_stop: Callable[[], bool],
) -> dict[str, Any]:
    from dual_net import hooks, summaries  # They need Keras, which loads late.

    first_step = estimator.step

    def within_call() -> bool:
        task.advance_to(estimator.step - first_step)
        return should_stop()

    def after_call() -> bool:
        saver.after_call()
        return within_call()

    def log(step: int, figures: dict[str, float]) -> None:
        if "steps_per_second" in figures:
            speed = f"{figures['steps_per_second']:,.1f} steps a second"
            console.say(f"step {step:,}: {speed}, {console.describe_losses(figures)}")

    estimator.schedule.progress = settings.run_progress
    watching = summaries.watch(estimator, settings.build(SummaryConfig), log, steps)
    name = f"Training on {estimator.plan}"
    with watching as (rate, watchers), progress.shown(name, steps, "steps") as task:
        hook = hooks.AfterEachStep(after_call, within_call)
        losses = estimator.train(input_fn, steps, [*watchers, hook])
    steps, batch = estimator.step - first_step, estimator.plan.effective_batch_size
    return {
        "steps": steps,
        "examples": steps * batch,
        "examples_per_second": rate.per_second * batch,
        "learning_rate": estimator.learning_rate,
        **losses,
    }
