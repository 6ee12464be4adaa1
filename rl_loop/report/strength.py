"""How strong a run is, and whether it is still improving: in words, and as JSON keys.

The log, `minigo status` and the report all say it from here.
"""

from typing import Any

from minigo import board_mix
from minigo.match.score import Rating, Score
from rl_loop.evaluation import scale, standings, trend
from rl_loop.evaluation.scale import Landmark, Scale
from rl_loop.evaluation.trend import Gain
from rl_loop.run import board_history
from rl_loop.run.metrics import BoardMetrics, Metrics

_RECENT_ANCHOR_GAMES = 20
_HEADLINES = {
    "improving": "It is still improving",
    "levelled off": "It has levelled off",
    "cannot yet be told": "Whether it is improving cannot yet be told",
}


def scale_of(line: Metrics) -> Scale | None:
    return scale.packaged().get(line.get("scale", ""))


def landmarks(line: Metrics) -> tuple[Landmark, ...]:
    """The other programs on the scale of a line's rating."""
    found = scale_of(line)
    return found.landmarks if found else ()


def headline(history: list[Metrics]) -> str:
    if not standings.last_rated(history):
        return "Not rated yet"
    gain = trend.gain(history)
    return _HEADLINES[gain.trend if gain else "cannot yet be told"]


def verdict(history: list[Metrics]) -> str:
    """The headline, with the reason if a gain that is above 0 does not count yet."""
    gain = trend.gain(history)
    if gain and gain.trend == "cannot yet be told" and gain.lead.elo_low > 0:
        return f"{headline(history)}: that takes a sure gain of {trend.IMPROVING_ELO}"
    return headline(history)


def sentences(history: list[Metrics]) -> list[str]:
    """The newest rating and what it means, the gain, and the latest games against each anchor."""
    others = on_other_boards(history).items()
    return _on_the_main_board(history) + [
        f"On {board_mix.name(size)}, {describe_board(own)}." for size, own in others
    ]


def _on_the_main_board(history: list[Metrics]) -> list[str]:
    if not (line := standings.last_rated(history)):
        return []
    size = board_history.main_size(history)
    subject = f"On {board_mix.name(size)}, generation" if size else "Generation"
    found = [f"{subject} {line['generation']} is {describe_rating(line)}."]
    if expected := describe_expected_scores(line):
        found.append(f"It should score {expected}.")
    if gain := trend.gain(history):
        found.append(f"Its gain since half its age is {gain.lead}. {verdict(history)}.")
    return found + _anchor_sentences(history)


def on_other_boards(history: list[Metrics]) -> dict[int, list[Metrics]]:
    """The history on each board but the main one, if it has been rated there."""
    histories = {x: list(board_history.on_board(history, x)) for x in board_history.sizes(history)}
    return {size: own for size, own in histories.items() if standings.last_rated(own)}


def describe_board(history: list[Metrics]) -> str:
    """The newest rating and the gain in one of those histories."""
    line, gain = next(standings.rated_backwards(history)), trend.gain(history)
    text = f"generation {line['generation']} is {describe_rating(line)}"
    return text + (f", and has gained {gain.lead} since half its age" if gain else "")


def describe_rating(line: Metrics) -> str:
    if rating := standings.on_scale(line):
        return (
            f"rated {_with_interval(rating)} at {line['rated_readouts']} readouts, where GNU Go "
            f"has {scale.GNU_GO_RATING:.0f}"
        )
    interval = f"(95%: {line['elo_low']:.0f} to {line['elo_high']:.0f})"
    return f"about {line['elo']:.0f} Elo above random play {interval}"


def describe_expected_scores(line: Metrics) -> str:
    """Empty if the line has no rating on a fixed scale."""
    if not (rating := standings.on_scale(line)):
        return ""
    phrases = []
    for landmark in landmarks(line):
        score, low, high = landmark.expected_score(rating)
        phrases.append(f"{score:.0%} against {landmark.title} ({low:.0%} to {high:.0%})")
    return " and ".join(phrases)


def in_brief(history: list[Metrics]) -> str:
    """For the log, of a last line that is rated.

    It has no single match, since one that is lost may well raise a rating.
    """
    line = history[-1]
    text = _rating_in_brief(line)
    if rating := standings.on_scale(line):
        for landmark in landmarks(line):
            if landmark.name == scale.GNU_GO:
                text += f" (expects {landmark.expected_score(rating)[0]:.0%} against GNU Go)"
    if gain := trend.gain(history):
        text += f"  {_gain_in_brief(gain)}"
    return text


def other_boards_in_brief(line: Metrics) -> list[str]:
    """For the log: the ratings that a line has on other boards than the main one."""
    return [
        f"{board_mix.name(int(size))}: {_rating_in_brief(own)}"
        for size, own in line.get("boards", {}).items()
        if own.get("matches")
    ]


def facts(history: list[Metrics]) -> dict[str, Any]:
    """The keys of `--json`, for the last rated generation. docs/ratings.md lists them."""
    found = _facts_of_one_board(history)
    if found and (main_size := board_history.main_size(history)):
        histories = {main_size: history, **on_other_boards(history)}
        found["boards"] = {str(x): _facts_of_one_board(histories[x]) for x in sorted(histories)}
    return found


def _facts_of_one_board(history: list[Metrics]) -> dict[str, Any]:
    if not (line := standings.last_rated(history)):
        return {}
    above_random = Rating(line["elo"], line["elo_low"], line["elo_high"])
    rating, gain = standings.on_scale(line), trend.gain(history)
    found: dict[str, Any] = {**above_random._asdict(), "scale": line.get("scale", "random")}
    found |= _keys("rating", rating or above_random)
    for landmark in landmarks(line):
        if rating and landmark.name == scale.GNU_GO:
            found |= _keys("gnugo_score", landmark.expected_score(rating))
    if gain:
        found |= _keys("gain", gain.lead)
    return found | {"trend": gain.trend if gain else "cannot yet be told"}


def _keys(name: str, figures: tuple[float, float, float]) -> dict[str, float]:
    names = (name, f"{name}_low", f"{name}_high")
    return {key: round(figure, 3) for key, figure in zip(names, figures, strict=True)}


def _with_interval(rating: Rating) -> str:
    return f"{rating.elo:.0f} (95%: {rating.elo_low:.0f} to {rating.elo_high:.0f})"


def _rating_in_brief(line: BoardMetrics) -> str:
    if rating := standings.on_scale(line):
        return f"rating {rating.elo:.0f} ±{(rating.elo_high - rating.elo_low) / 2:.0f}"
    return f"Elo {line['elo']:.0f}"


def _gain_in_brief(gain: Gain) -> str:
    elo, low, high = gain.lead
    return f"gain {elo:+.0f} ({low:+.0f} to {high:+.0f}): {gain.trend}"


def _anchor_sentences(history: list[Metrics]) -> list[str]:
    found = []
    for name, played in standings.anchor_results(history).items():
        total, last = Score(0, 0, 0), played[-1][0]["generation"]
        for earlier, score in reversed(played):
            total, first = total.plus(score), earlier["generation"]
            if total.games >= _RECENT_ANCHOR_GAMES or first <= 0.75 * last:
                break
        who = f"Generations {first} to {last}" if first < last else f"Generation {last}"
        found.append(f"{who} scored {total} against {name}.")
    return found
