"""Thin forms of released names that the project itself no longer uses."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from minigo.architecture import NetworkConfig


class ChangedInPlace:
    """Methods of `Settings` that change it, where their successors return new settings."""

    def adopt(self: Any, network: NetworkConfig, owner: str) -> None:
        vars(self).update(vars(self.adopting(network, owner)))

    def resolve(self: Any, name: str, value: Any) -> None:
        vars(self).update(vars(self.with_values(**{name: value})))

    def continue_from(self: Any, flag_file: Path) -> Mapping[str, str]:
        vars(self).update(vars(self.continuing(flag_file)))
        has_new_end = self.given("minutes") or self.given("iterations")
        return {**self.stored, "minutes": "0", "iterations": "0"} if has_new_end else self.stored

    def inherit(self: Any, flag_file: Path, names: Sequence[str]) -> None:
        vars(self).update(vars(self.inheriting(flag_file, names)))
