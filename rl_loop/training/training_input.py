"""What `train` and `validate` read: record files or synthetic batches, and the network for them."""

from __future__ import annotations

import contextlib
import dataclasses
import secrets
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from dual_net import backends, batching, checkpoint
from dual_net.config import DeviceConfig
from dual_net.devices import tpu
from dual_net.devices.plan import Plan
from flags import configs
from flags.settings import Settings
from minigo import board_mix, model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from minigo.model_file import Model
from preprocessing import record_files, record_order, remote, synthetic
from preprocessing.mixed_records import MixedRecords, interleaved
from preprocessing.record_files import RecordFiles
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.training import progress


def require_files(settings: Settings) -> None:
    """Catches a wrong local path before the seconds that a device takes to open."""
    local = [
        name for name in settings.positional if not isinstance(remote.locate(name), remote.Url)
    ]
    if local or not settings.positional:
        record_files.find(local)
        tpu.require_reach(settings.build(DeviceConfig), local[0])


def survey_wanted(settings: Settings, names: Sequence[str]) -> MixedRecords:
    """The records of one board size, or those of the `--board_sizes`."""
    parts = survey_by_board(names)
    found = [part.shape.board_size for part in parts]
    wanted = _named_sizes(settings)
    if len(parts) == 1 and not (wanted and settings.given("board_sizes")):
        return MixedRecords(parts)
    if not wanted:
        advice = f"; --board_sizes={','.join(map(str, found))} takes all of them"
        raise record_files.mixed_boards_error(parts, advice)
    others = [size for size in found if size not in wanted]
    if others == found:
        raise InputError(f"the records are {board_mix.names(found)}, which --board_sizes lacks")
    if others:
        console.warn(f"--board_sizes leaves out the records of {board_mix.names(others)}")
    return MixedRecords([part for part in parts if part.shape.board_size in wanted])


def _named_sizes(settings: Settings) -> tuple[int, ...]:
    """All those in `--board_sizes`, if the command has that flag."""
    return board_mix.all_sizes(board_mix.parse(getattr(settings, "board_sizes", board_mix.NONE)))


def survey_by_board(names: Sequence[str]) -> list[RecordFiles]:
    def counted(paths: list[remote.Location]) -> Iterator[remote.Location]:
        task = showing.enter_context(progress.shown("Checking the records", len(paths), "files"))
        for done, path in enumerate(paths, 1):
            yield path
            task.advance_to(done)

    with contextlib.ExitStack() as showing:
        return record_files.survey_by_board(names, console.warn, counted)


def warn_if_unshuffled(settings: Settings, records: MixedRecords) -> None:
    """Batches that each hold one or two games make a model worse than it was."""
    config = configs.input_pipeline(settings)
    if config.shuffle_examples and config.shuffle_buffer_size >= settings.train_batch_size:
        return
    if record_order.is_in_game_order(records.parts[0]):
        advice = {
            "--shuffle_examples": not config.shuffle_examples,
            "--shuffle_buffer_size=20000": config.shuffle_buffer_size < settings.train_batch_size,
            "--random_rotation": not config.random_rotation,
        }
        console.warn(
            "these records are raw games and are not being shuffled, which trains a weak model; "
            f"give {' '.join(flag for flag, is_needed in advice.items() if is_needed)}"
        )


class Subject(NamedTuple):
    """What is trained."""

    network: NetworkConfig
    board_sizes: tuple[int, ...]


def subject(settings: Settings, records: MixedRecords | None) -> Subject:
    """The stored network, or else the one of the flags on the records' boards and planes."""
    stored, owner = _stored(settings)
    config = settings.on_given_board(stored.config if stored else _new_network(settings, records))
    settings.adopting(config, owner)  # Refuses flags that describe another network.
    configs.custom(settings, config, owner)  # Refuses a custom trunk without its file.
    wanted = _named_sizes(settings)
    is_mixed = wanted and (settings.given("board_sizes") or (records and records.parts[1:]))
    if not is_mixed:
        if records:
            records.parts[0].require_fit(config, owner + settings.board_size_note())
        return Subject(config, (config.board_size,))
    if records is None:
        return Subject(config, tuple(config.on_board(size).board_size for size in wanted))
    records.require_fit(config, owner)
    # A board that the model knows keeps its own weights, though these records may lack it.
    known = {*records.board_sizes, *(stored.board_sizes if stored else ())}
    return Subject(config, tuple(size for size in wanted if size in known))


def _stored(settings: Settings) -> tuple[Model | None, str]:
    """The model to go on from, and its name for messages."""
    stored = checkpoint.load(settings.path("work_dir"), console.warn)
    load_file = settings.path("load_file")
    if stored is None:
        return (model_file.load(load_file), str(load_file)) if load_file else (None, "the network")
    owner = f"the checkpoint in {settings.work_dir}"
    if load_file is not None:
        model_file.load(load_file)
        console.warn(f"going on from {owner}, not from --load_file")
    return stored.model, owner


def _new_network(settings: Settings, records: MixedRecords | None) -> NetworkConfig:
    if records is None:
        return settings.build(NetworkConfig)
    size = board_mix.main_size(records.board_sizes, preferred=settings.board_size)
    shape = records.parts[0].shape._replace(board_size=size)._asdict()
    return settings.build(NetworkConfig, **{x: shape[x] for x in shape if not settings.given(x)})


def input_fn(
    settings: Settings, plan: Plan, records: MixedRecords | None, trained: Subject, seed: int | None
) -> Callable[[], Any]:
    """Endless input, in which every record is as likely as any other."""
    sources: Sequence[RecordFiles | Shape]
    if records and not settings.use_synthetic_data:
        sources, weights = records.parts, [part.examples for part in records.parts]
    else:
        sources = [Shape.of(trained.network.on_board(size)) for size in trained.board_sizes]
        weights = [1] * len(sources)
    functions = [endless(settings, plan, source, seed) for source in sources]
    if len(functions) == 1:
        return functions[0]
    as_numpy = backends.get(plan.backend).as_numpy
    in_a_row = batching.steps_on_a_board(plan.steps_per_execution) * plan.replicas
    return lambda: interleaved([as_numpy(make()) for make in functions], weights, in_a_row)


def endless(
    settings: Settings, plan: Plan, source: RecordFiles | Shape, seed: int | None
) -> Callable[[], Any]:
    """An input function that gives the same batches each time. A shape alone is synthetic."""
    seed = seed or secrets.randbits(31)
    if isinstance(source, Shape):
        batch = synthetic.batch(source, plan.batch_size, seed)
        return lambda: backends.get(plan.backend).repeated(batch)
    config = configs.input_pipeline(settings)
    if source.examples * config.filter_amount < 1:
        raise InputError(
            f"--filter_amount={config.filter_amount} keeps none of {source.examples:,} examples"
        )
    # A buffer larger than the data would only cost memory.
    size = min(config.shuffle_buffer_size, source.examples)
    config = dataclasses.replace(config, shuffle_buffer_size=size)
    return lambda: plan.input(source, config, repeat=True, seed=seed)
