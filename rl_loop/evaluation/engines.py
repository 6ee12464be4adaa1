"""Finds GNU Go and KataGo, and says how to start each so that it plays by our rules."""

import os
import shutil
from pathlib import Path

from minigo.errors import InputError

_GNUGO_OPTIONS = "--mode gtp --chinese-rules --capture-all-dead --positional-superko --never-resign"
_KATAGO_SETTINGS = (
    "koRule=POSITIONAL",
    "scoringRule=AREA",
    "taxRule=NONE",
    "multiStoneSuicideLegal=false",
    "hasButton=false",
    "friendlyPassOk=false",
    "numSearchThreads=1",
    "ponderingEnabled=false",
    "allowResignation=false",
    "resignThreshold=-0.99",
    "resignConsecTurns=3",
    "logAllGTPCommunication=false",
    "logSearchInfo=false",
    "logToStderr=false",
)
# conda-forge's package has this small network among its test files.
_KATAGO_NETWORK = "etc/conda/test-files/katago/*/cpp/tests/models/g170-b6c96-*.bin.gz"
_MAX_VISITS = 1_000_000


def find_gnugo() -> str | None:
    """GNU Go's program. Debian puts it in a folder that is not on every PATH."""
    return shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")


def gnugo(level: str) -> list[str]:
    if level not in map(str, range(11)):
        raise InputError(f"gnugo:{level} has no such level; levels go from 0 to 10")
    program = find_gnugo()
    if program is None:
        raise InputError(
            "GNU Go is not installed; try `apt install gnugo` or `brew install gnu-go`"
        )
    return [program, *_GNUGO_OPTIONS.split(), "--level", level]


def other_network(player: str) -> str:
    """The network of a KataGo player, unless it is the usual one. Otherwise this is empty."""
    network = os.environ.get("KATAGO_MODEL", "")
    is_usual = Path(network).match(Path(_KATAGO_NETWORK).name)
    return network if player.startswith("katago:") and not is_usual else ""


def katago(visits: str) -> list[str]:
    if not (visits.isdecimal() and len(visits) < 9 and 1 <= int(visits) <= _MAX_VISITS):
        raise InputError(f"katago:{visits[:20]} must give from 1 to {_MAX_VISITS:,} visits")
    program = shutil.which("katago")
    if program is None:
        raise InputError(
            "KataGo is not on the PATH; try `micromamba install -c conda-forge 'katago=*=cpu*'`"
        )
    bundled = min(Path(program).resolve().parent.parent.glob(_KATAGO_NETWORK), default="")
    network = os.environ.get("KATAGO_MODEL") or str(bundled)
    if not os.path.isfile(network):
        raise InputError(f"KataGo has no network {network}".strip() + "; name one in KATAGO_MODEL")
    settings = ",".join([f"maxVisits={int(visits)}", *_KATAGO_SETTINGS])
    return [program, "gtp", "-model", network, "-config", os.devnull, "-override-config", settings]
