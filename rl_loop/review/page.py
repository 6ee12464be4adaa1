"""Reviews as one page that needs no server."""

from collections.abc import Sequence
from typing import Any

import msgspec

from minigo.play.review import Review
from rl_loop.pages import shapes, templates


def dumps(reviews: Sequence[tuple[str, Review]], model: str, readouts: int) -> bytes:
    """Each review comes with its title."""
    script = templates.joined(*templates.INSPECTOR_SCRIPTS, "review/page.js")
    page = templates.load("review/page.html").render(
        titles=[title for title, _ in reviews],
        games=[_game(review) for _, review in reviews],
        model=model,
        readouts=readouts,
        style=templates.joined(*templates.INSPECTOR_STYLES),
        script=script,
        script_hash=templates.script_hash(script),
    )
    return page.encode(errors="replace")  # File names need not be UTF-8.


def _game(review: Review) -> dict[str, Any]:
    """Only the main line, in which each node has its position and its appraisal."""
    tree = review.tree
    game = msgspec.to_builtins(shapes.of_tree(tree))
    game["nodes"] = [
        {
            **game["nodes"][index],
            "position": shapes.of_position(tree.record_to(index).final_position()),
            "appraisal": shapes.of_appraisal(appraisal),
        }
        for index, appraisal in review.appraisals.items()
    ]
    return game
