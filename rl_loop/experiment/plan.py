"""What an experiment has been asked to do. It is stored, so that it can go on or be extended."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from minigo import files
from minigo.errors import DamagedFileError, InputError, NewerFormatError
from rl_loop.run import checked
from rl_loop.run.checked import Amount, Count

FORMAT_VERSION = 1
_FILE = "experiment.json"
_MAX_SEED = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class Plan:
    """What all trials share, and which variants there are."""

    flags: tuple[str, ...]  # for every trial
    minutes: Amount
    branch_from: str | None
    frozen: tuple[str, ...]
    seed: Count  # from which each trial's is derived
    seeds: Count
    variants: tuple[str, ...] = ()  # all that were ever asked for; their places number the folders
    chosen: tuple[Count, ...] = ()  # the places of those that are compared, the baseline first
    format_version: Count = FORMAT_VERSION

    @classmethod
    def load(cls, root: Path) -> Self | None:
        """None for a new experiment. A folder that holds anything else is refused."""
        path = root / _FILE
        if not path.exists():
            if any(each.name != "lock" for each in root.glob("[!.]*")):
                raise InputError(f"{root} is in use, and not by `compare`; pick another --base_dir")
            return None
        try:
            plan = checked.loads(path.read_bytes(), cls)
            if not plan.chosen or max(plan.chosen) >= len(plan.variants) or not plan.seeds:
                raise ValueError("it lacks variants or seeds")
        except ValueError as error:
            raise DamagedFileError(f"{path} is damaged: {error}") from None
        if plan.format_version > FORMAT_VERSION:
            raise NewerFormatError(f"{path} has version {plan.format_version}; upgrade minigo")
        return plan

    def save(self, root: Path) -> None:
        files.publish(root / _FILE, f"{json.dumps(dataclasses.asdict(self), indent=1)}\n".encode())

    @staticmethod
    def remove(root: Path) -> None:
        (root / _FILE).unlink()

    def choosing(self, texts: Sequence[str]) -> Self:
        """With these variants. Any that it has had before keeps its place, and so its trials."""
        variants, chosen = list(self.variants), list[int]()
        for text in texts:
            free = (at for at, known in enumerate(variants) if known == text and at not in chosen)
            chosen.append(next(free, len(variants)))
            if chosen[-1] == len(variants):
                variants.append(text)
        return dataclasses.replace(self, variants=tuple(variants), chosen=tuple(chosen))

    def seed_of(self, place: int, trial: int) -> int:
        """No two trials share a seed, since their results are taken to be independent."""
        return (self.seed + 1000 * place + trial - 1) % _MAX_SEED + 1
