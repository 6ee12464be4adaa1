import collections
import itertools

import numpy as np
import pytest

from minigo import board_mix
from preprocessing import schema, synthetic
from preprocessing.config import WindowConfig
from preprocessing.mixed_records import interleaved
from preprocessing.mixed_window import MixedWindow
from preprocessing.schema import Shape
from preprocessing.window import ReplayWindow
from rl_loop.background.lane import Lane
from rl_loop.background.sampler import Sampler

SHAPE = Shape(5, "tactical")


def filled(**positions):
    (mix,) = board_mix.parse("5,10")
    windows = MixedWindow(WindowConfig(window_scale=20, window_memory_mb=2), SHAPE, mix, {})
    for size, count in zip((5, 10), positions.values(), strict=True):
        if count:
            windows.by_board[size].add(synthetic.batch(SHAPE._replace(board_size=size), count, 0))
    return windows


@pytest.mark.parametrize(("large", "share"), [(0, 0), (40, 1 / 9), (80, 1 / 5)])
def test_a_board_is_drawn_as_often_as_it_is_played_once_it_has_begun_to_fill(large, share):
    windows = filled(small=20, large=large)
    chosen = [windows.choose(chance) for chance in np.arange(900) / 900]
    assert chosen.count(windows.by_board[10]) / 900 == pytest.approx(share, abs=0.002)


@pytest.mark.parametrize("drawn_ahead", [0, 6, 24])
def test_all_replicas_of_a_step_get_one_board_in_turns_of_any_length(drawn_ahead):
    replicas, batch, steps = 3, 200, []
    with Lane("test") as lane:
        sampler = Sampler(filled(small=20, large=80), np.random.default_rng(0), lane, 2 * replicas)
        for length in (1, 8, 3, 8, 5, 8):
            sampler.begin_turn(examples_in_next=drawn_ahead * batch)
            for _ in range(length):
                steps.append({sampler.sample(batch).planes.shape[1] for _ in range(replicas)})
    assert {*map(frozenset, steps)} == {frozenset([5]), frozenset([10])}


def test_one_pass_over_interleaved_streams_takes_each_batch_once():
    lengths = {"a": 12, "b": 2, "c": 6}
    streams = [itertools.cycle([f"{x}{n}" for n in range(count)]) for x, count in lengths.items()]
    taken = list(itertools.islice(interleaved(streams, list(lengths.values()), 2), 20))
    assert len(set(taken)) == 20
    assert collections.Counter(name[0] for name in taken[:10]) in [
        {"a": 6, "b": 2, "c": 2},
        {"a": 6, "c": 4},
    ]


def test_a_shifted_komi_moves_the_score_alike_and_teaches_no_value(examples):
    one = schema.select(examples, slice(1))
    window = ReplayWindow(WindowConfig(shifted_komi_pct=0.25), SHAPE)
    window.add(one)
    drawn = window.sample(4000, np.random.default_rng(0))
    shifts = drawn.komi - one.komi
    np.testing.assert_allclose(drawn.score - one.score, shifts, atol=1e-4)
    assert (drawn.value_weight == (shifts == 0)).all()
    assert (shifts != 0).mean() == pytest.approx(0.25, abs=0.02)
    assert shifts[shifts != 0].std() == pytest.approx(5, abs=0.3)
    assert window.newest(1).komi == one.komi
