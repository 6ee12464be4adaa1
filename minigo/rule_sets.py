"""The rules that people play by, and the ways in which GUIs, servers and files name them.

The fields and their values are those of KataGo's `kata-get-rules`, which GUIs already speak.
"""

from __future__ import annotations

import dataclasses
import json
import re
from typing import Any

from minigo.errors import InputError

KO_RULES = ("POSITIONAL", "SITUATIONAL", "SIMPLE")


@dataclasses.dataclass(frozen=True)
class RuleSet:
    """What may be played, and how a game is counted. The defaults hold until rules are named."""

    ko: str = "POSITIONAL"  # one of KO_RULES
    scoring: str = "AREA"  # or TERRITORY, which counts prisoners and no living stones
    tax: str = "NONE"  # or SEKI: the eyes of a group in seki are no points
    suicide: bool = False  # of several stones; that of one stone is never allowed
    handicap_bonus: str = "0"  # White's points for N handicap stones: 0, N-1 or N
    agrees_on_dead: bool = False  # whether dead stones come off without being captured

    @property
    def counts_territory(self) -> bool:
        return self.scoring == "TERRITORY"

    def bonus(self, handicap: int) -> int:
        """The points that White gets for so many handicap stones."""
        return {"0": 0, "N-1": max(0, handicap - 1), "N": handicap}[self.handicap_bonus]


_JAPANESE = RuleSet(ko="SIMPLE", scoring="TERRITORY", tax="SEKI", agrees_on_dead=True)
NAMED = {
    "chinese": RuleSet(handicap_bonus="N", agrees_on_dead=True),
    "japanese": _JAPANESE,
    "korean": _JAPANESE,
    "aga": RuleSet(ko="SITUATIONAL", handicap_bonus="N-1", agrees_on_dead=True),
    "new-zealand": RuleSet(ko="SITUATIONAL", suicide=True, agrees_on_dead=True),
    "tromp-taylor": RuleSet(suicide=True),
}
# For each of NAMED: its name in an SGF file, and then others that it goes by.
_SPELLINGS = {
    "chinese": ("Chinese", "cn", "china", "chinese-kgs", "chinese-ogs", "中国", "中國", "중국"),
    "japanese": ("Japanese", "jp", "jpn", "japan", "日本", "일본"),
    "korean": ("Korean", "kr", "korea", "韩国", "韓国", "韓國", "한국"),
    "aga": ("AGA", "aga (area)", "bga", "french"),
    "new-zealand": ("NZ", "new zealand"),
    "tromp-taylor": ("Tromp-Taylor", "tt"),
}
# The written Chinese rules forbid any repetition, but KataGo means simple ko by that name.
_KATAGO_CHINESE = dataclasses.replace(NAMED["chinese"], ko="SIMPLE")

# KataGo's key for each field, and the values that are supported.
_KEYS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "friendlyPassOk": ("agrees_on_dead", (False, True)),
    "ko": ("ko", KO_RULES),
    "scoring": ("scoring", ("AREA", "TERRITORY")),
    "suicide": ("suicide", (False, True)),
    "tax": ("tax", ("NONE", "SEKI")),
    "whiteHandicapBonus": ("handicap_bonus", ("0", "N-1", "N")),
}
# How KataGo writes rules without a name into an SGF file.
_SPELT_OUT = re.compile(
    r"ko(POSITIONAL|SITUATIONAL|SIMPLE)score(AREA|TERRITORY)tax(NONE|SEKI)sui([01])"
    r"(?:whb(N-1|N|0))?(?:fpok([01]))?"
)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+|rules?|规则|規則|ルール|룰", "", name[:100].lower())


def find(text: str) -> RuleSet | None:
    """The rules that a text names, as an SGF file's `RU` does, or None if it names none of ours."""
    for name, spellings in _SPELLINGS.items():
        if _plain(text) in map(_plain, spellings):
            return NAMED[name]
    match = _SPELT_OUT.fullmatch(text)
    if match is None:
        return None
    ko, scoring, tax, suicide, bonus, is_friendly = match.groups()
    return _sound(RuleSet(ko, scoring, tax, suicide == "1", bonus or "0", is_friendly == "1"))


def named(name: str) -> RuleSet:
    """As `find`, but an unknown name is refused."""
    rules = find(name)
    if rules is None:
        raise InputError(f"unknown rules {name[:40]!r}; known: {', '.join(NAMED)}")
    return rules


def usual_komi(rules: RuleSet | None, has_handicap: bool) -> float:
    """That of most games today. Records that name no rules are mostly counted by territory."""
    if has_handicap:
        return 0.5
    return 6.5 if rules is None or rules.counts_territory else 7.5


def sgf_name(rules: RuleSet) -> str:
    """A text that `find` reads back."""
    for name, known in NAMED.items():
        if rules == known:
            return _SPELLINGS[name][0]
    return (
        f"ko{rules.ko}score{rules.scoring}tax{rules.tax}sui{rules.suicide:d}"
        f"whb{rules.handicap_bonus}fpok{rules.agrees_on_dead:d}"
    )


def to_katago(rules: RuleSet) -> str:
    """The JSON of `kata-get-rules`."""
    fields = {key: getattr(rules, field) for key, (field, _) in _KEYS.items()}
    return json.dumps({**fields, "hasButton": False}, sort_keys=True, separators=(",", ":"))


def from_katago(text: str) -> RuleSet:
    """Reads the argument of `kata-set-rules`: a name, or JSON that changes Tromp-Taylor's rules."""
    if not text.startswith("{"):
        return _KATAGO_CHINESE if text.lower() == "chinese" else named(text)
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"the rules {text[:40]!r} are not JSON") from None
    return changed(NAMED["tromp-taylor"], fields)


def changed(rules: RuleSet, fields: dict[str, Any]) -> RuleSet:
    """With other values for some of KataGo's keys."""
    changes = {}
    for key, value in fields.items():
        if key not in (*_KEYS, "hasButton"):
            raise InputError(f"unknown rule {key[:40]!r}; known: {', '.join(_KEYS)}")
        field, choices = _KEYS.get(key, ("", (False,)))
        by_text = {str(choice).upper(): choice for choice in choices}
        if str(value).upper() not in by_text:
            raise InputError(f"{key} must be {' or '.join(by_text)}, not {str(value)[:40]!r}")
        if field:
            changes[field] = by_text[str(value).upper()]
    return _sound(dataclasses.replace(rules, **changes))


def _sound(rules: RuleSet) -> RuleSet:
    """Capturing a dead stone costs a point of territory, so there they must come off for free."""
    return dataclasses.replace(rules, agrees_on_dead=True) if rules.counts_territory else rules
