"""Takes a stopped run back to --generation, from which `minigo loop` then goes on.

Later models, metrics and games move into the run's `set_aside` folder. Nothing is deleted, and the
run keeps its present flags.
"""

from typing import Any

from flags.settings import Settings
from minigo import files
from minigo.errors import InputError
from rl_loop import console
from rl_loop.run import events, rollback
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status, state_of

ARGUMENTS = ""
FLAGS = ("base_dir", "generation")


def run(settings: Settings) -> dict[str, Any]:
    directory = RunDirectory(settings.required_path("base_dir"))
    if settings.generation is None:
        raise InputError("--generation is required: the generation to go back to")
    directory.require_run()
    refusal = f"a loop is running in {directory.root}; stop it before a rollback"
    status = Status.load(directory)
    is_elsewhere = status and status.is_running and not status.is_from_here
    if is_elsewhere and state_of(directory, status) == "running":  # Its lock may not show here.
        raise InputError(refusal)
    with files.exclusive(directory.work_dir, refusal), files.staying_in(directory.root):
        before = events.still_standing(events.read(directory))
        outcome = rollback.go_back(directory, settings.generation)
        after = events.still_standing(events.read(directory))

    console.say(
        f"{directory.root} is back at generation {outcome.generation}, with "
        f"{console.counted(outcome.games, 'game')}. "
        f"{console.counted(outcome.models, 'later model')} and "
        f"{console.counted(outcome.shards, 'shard')} of games are now in {outcome.folder}."
    )
    for event in before:
        if event not in after and event.changes:
            changes = ", ".join(events.describe(event.changes))
            console.say(f"Still in force, from a start at generation {event.generation}: {changes}")
    console.say("`minigo loop` goes on from there.")
    return {
        "generation": outcome.generation,
        "games": outcome.games,
        "model": str(directory.model(outcome.generation)),
        "set_aside": str(outcome.folder),
    }
