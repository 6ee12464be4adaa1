"""Reads komi and results, which servers and publishers each write in their own way.

Chinese counting is in stones, each worth two points: 3.75 of them are a komi of 7.5. A quarter
gives that away, since points come only in halves.
"""

import re
import unicodedata

from minigo.errors import InputError
from minigo.game import BLACK, MAX_KOMI, WHITE
from minigo.go.record import Result

# 6.5 or 6,5; 6目半 (6 points and a half); 半目; 1又3/4子 (stones); 3/4子.
_AMOUNT = re.compile(
    r"(?P<whole>[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?![\d/]))?\s*(?:又?(?P<top>\d)/(?P<bottom>[24]))?"
    r"\s*(?:目|집|(?P<stones>子|stones?))?\s*(?P<half>[半반])?(?P<half_stone>子)?"
)
_NUMERALS = str.maketrans(
    {"½": "又1/2", "¼": "又1/4", "¾": "又3/4"}
    | dict(zip("一二三四五六七八九", "123456789", strict=True))
)
_COLOURS = {"b": BLACK, "w": WHITE, "黒": BLACK, "黑": BLACK, "흑": BLACK, "白": WHITE, "백": WHITE}
_STANDARD = re.compile(r"(b|w)(?:lack|hite)?\s*(?:\+|wins|won|$)(?:\s*by)?\s*(.*)")
_IN_WORDS = re.compile(r"([黒黑흑白백])([^黒黑흑白백]*[勝胜승].*)")
_BEFORE_MARGIN = re.compile(r"^[\s:,棋方番の]*(?:[勝胜승][ち利]?)?[\s:,]*")
_AFTER_MARGIN = re.compile(r"(?<![\d.])|$|[\s,;.](?!\d)|p|moku|[勝胜승点點]")
_DRAWS = ("0", "draw", "jigo", "持碁", "ジゴ", "和棋", "무승부")
# Fox writes komi in hundredths. No real komi is this large.
_HUNDREDTHS_FROM = 200
_FOX_HUNDREDTHS_FROM = 25
_MOST_STONES = 90  # in a margin. A larger number of stones is the winner's total.


def _plain(text: str) -> str:
    """In lower case, with ASCII digits."""
    text = unicodedata.normalize("NFKC", text[:200].translate(_NUMERALS)).strip().lower()
    text = re.sub(r"(\d?)十(\d?)", lambda tens: f"{tens[1] or 1}{tens[2] or 0}", text)
    return re.sub(r"(\d)分之(\d)", r"\2/\1", text)


def _amount(text: str) -> tuple[float, bool] | None:
    """The first number, and whether it is said to be in stones."""
    for match in _AMOUNT.finditer(text):
        if match["whole"] or match["top"] or match["half"]:
            number = float((match["whole"] or "0").replace(",", "."))
            number += int(match["top"] or 0) / int(match["bottom"] or 1) + 0.5 * bool(match["half"])
            return number, bool(match["stones"] or match["half_stone"])
    return None


def _in_points(number: float, in_stones: bool) -> float:
    return 2 * number if in_stones or number % 0.5 == 0.25 else number


def komi(text: str, from_fox: bool = False) -> float | None:
    """None if the text is empty."""
    if _plain(text) in ("", "?", "none"):
        return None
    amount = _amount(_plain(text))
    if amount is None:
        raise InputError(f"its komi, {text[:20]!r}, is not a number")
    number, in_stones = amount
    if number % 25 == 0 and abs(number) >= (_FOX_HUNDREDTHS_FROM if from_fox else _HUNDREDTHS_FROM):
        number /= 100
    if abs(number) > MAX_KOMI:
        raise InputError(f"its komi, {text[:20]!r}, is beyond {MAX_KOMI}")
    is_reversed = "逆" in text or "reverse" in text.lower()
    return _in_points(-abs(number) if is_reversed else number, in_stones)


def result(text: str, in_stones: bool = False) -> Result | None:
    """None for a game that is void, unfinished, or told in words that are not known here."""
    text = _plain(text)
    if text in _DRAWS:
        return Result(0, 0.0)
    match = _STANDARD.fullmatch(text) or _IN_WORDS.search(text)
    if match is None:
        return None
    # In brackets there may be a count of moves.
    rest = re.sub(r"\(.*|共?\d+\s*(?:手|수|moves)", "", match[2])
    return Result(_COLOURS[match[1]], _margin(rest, in_stones))


def _margin(text: str, in_stones: bool) -> float | None:
    """None unless an amount that a count can give comes right after the winner."""
    match = _AMOUNT.match(text := _BEFORE_MARGIN.sub("", text))
    amount = _amount(match[0]) if match and _AFTER_MARGIN.match(text, match.end()) else None
    if amount is None or (amount[1] and amount[0] > _MOST_STONES):
        return None
    margin = _in_points(amount[0], amount[1] or in_stones)
    # Fox has codes in this place: 0.02 for a loss on time, and 0.03 for a lost connection.
    return margin if 0 < margin <= 2 * MAX_KOMI and margin % 0.5 == 0 else None
