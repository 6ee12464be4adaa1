"""Turns a recorded game into training positions: its moves are the policy, its result the value."""

import numpy as np

from minigo.errors import InputError
from minigo.game import Game, TrainingGame
from minigo.go.record import Record, Result


def to_training_game(record: Record, input_features: str, game_id: str) -> TrainingGame:
    """People leave dead stones on the board, so no such game teaches ownership."""
    position, size, moves = record.start(), record.board_size, record.moves
    seen = [
        (position.planes(input_features), position.legal_moves()) for _ in record.replay(position)
    ]
    if not moves:
        raise InputError("it has no moves")
    planes, legal = map(np.stack, zip(*seen, strict=True))
    winner, margin = record.result or Result(0)
    unknown = {"ownership": True, "score": margin is None, "value": record.result is None}
    actions = tuple(move.action for move in moves)
    resigned = -winner if margin is None else 0
    return TrainingGame(
        Game(size, record.komi or 0.0, actions, winner * (margin or 0.0), resigned),
        game_id=game_id,
        input_features=input_features,
        evaluations=0,
        ownership=np.zeros(size * size, np.int8),
        move_numbers=np.arange(len(moves)),
        planes=planes,
        legal=legal,
        policy=(np.array(actions)[:, None] == np.arange(size * size + 1)).astype(np.float32),
        value=np.full(len(moves), winner, np.float32),
        colours=tuple(move.colour for move in moves),
        unknown=tuple(target for target, missing in unknown.items() if missing),
    )
