"""The loop and its workers on emulated devices, and with a trainer that fails."""

import functools
import sys
import threading

import pytest

from dual_net.compat import keras
from flags.settings import Settings
from minigo import files, model_file
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.inference.cpu_evaluator import CpuEvaluator
from preprocessing import shards
from rl_loop import hardware
from rl_loop.commands import loop as loop_command
from rl_loop.run.run_directory import RunDirectory
from rl_loop.training.trainers import TrainingSetup
from rl_loop.workers import producer
from tests.helpers import assert_keeps_to_the_reuse


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path / "run")


def loop(run, *flags):
    return ("loop", f"--base_dir={run.root}", "--preset=tiny", "--workers=1", *flags)


@pytest.mark.parametrize(
    ("flags", "steps"),
    [([], 8), (["--iterations_per_loop=3"], 3), (["--notrain_kernels"], 1)],
    ids=["kernels", "given", "stock layers"],
)
def test_only_the_kernels_make_a_cpu_take_several_steps_in_a_call(run, monkeypatch, flags, steps):
    plans, open_device = [], hardware.open_device
    monkeypatch.setattr(hardware, "open_device", lambda *given: plans.append(open_device(*given)))
    settings = Settings("loop", loop_command.FLAGS, ["--preset=tiny", "--nouse_gpu", *flags])
    TrainingSetup(run, loop_command.build_config(settings)).open()
    assert [plan.steps_per_execution for plan in plans] == [steps]


@pytest.mark.integration
def test_later_generations_cause_no_retracing_and_the_ipu_counts_examples_once(
    commands, run, monkeypatch
):
    traces = []
    for name in ("train_step", "test_step"):

        def traced(self, data, step=getattr(keras.Model, name), name=name):  # noqa: B008
            traces.append((name, len(run.read_metrics())))
            return step(self, data)

        monkeypatch.setattr(keras.Model, name, traced)
    device = ("--use_ipu", "--emulate_device", "--num_ipu_cores=2", "--iterations_per_loop=5")
    commands.json(*loop(run, *device, "--iterations=4", "--eval_share=0"))
    assert set(traces) == {("train_step", 0), ("test_step", 0)}
    assert "Trainer: 2 emulated IPUs" in commands.out
    for line in run.read_metrics()[:-1]:
        assert line["examples"] == line["step"] * 64
        assert line["holdout_loss"] > 0
    assert_keeps_to_the_reuse(run, most_unspent=64)


@pytest.mark.integration
def test_a_loop_plays_trains_and_rates_on_an_emulated_gpu(commands, run):
    device = ("--use_gpu", "--emulate_device", "--precision=float32", "--xla=off")
    result = commands.json(*loop(run, *device, "--iterations=1", "--parallel_games=4"))
    assert "Workers: 1, on 1 emulated GPU. Trainer: 1 emulated GPU" in commands.out
    assert result["games"] >= 48
    assert run.read_metrics()[0]["matches"]
    assert model_file.load(run.root).step > 0


def test_search_threads_overlap_the_device_and_play_exactly_their_games(
    model, tmp_path, monkeypatch
):
    all_waiting, first_calls = threading.Barrier(3, timeout=60), set()

    class Device(CpuEvaluator):
        def evaluate(self, planes, komi=None):
            if threading.get_ident() not in first_calls:
                first_calls.add(threading.get_ident())
                all_waiting.wait()
            return super().evaluate(planes, komi)

    class Supervisor(producer.Supervisor):
        latest_model = staticmethod(functools.cache(lambda: model_file.load(model)))
        publish = staticmethod(files.publish)

        def report(self, output):
            self.output = output

    monkeypatch.setattr(producer, "evaluator_factory", lambda config: Device)
    orders = producer.ProducerConfig(
        *(SelfPlayConfig(5, parallel_games=2), SearchConfig(2), str(model), str(tmp_path)),
        *(None, None, 0.0, 4),
        num_games=11,
        selfplay_threads=3,
    )
    supervisor = Supervisor()
    producer.produce(orders, "worker", supervisor)
    games = {game.game_id for path in tmp_path.glob("*.zz") for game in shards.read(path).games}
    assert len(games) == supervisor.output.games == 11


def test_each_gpu_gets_a_worker(commands, model, monkeypatch):
    started = []

    def note(self, orders, warn, pace):
        started.extend(orders)
        raise KeyboardInterrupt

    monkeypatch.setattr("rl_loop.workers.local.LocalWorkers.__init__", note)
    gpus = ("--use_gpu", "--emulate_device", "--gpu_device_list=1,3")
    commands.run("selfplay", f"--load_file={model}", "--num_games=5", *gpus)
    assert [(o.gpu.gpu_device_list, o.num_games) for o in started] == [((1,), 3), ((3,), 2)]


def interpreter(tmp_path, script):
    path = tmp_path / "python"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return f"--trainer_python={path}"


def test_a_trainer_that_cannot_start_is_refused_before_any_game(commands, run, tmp_path):
    assert "is not a program" in commands.refusal(*loop(run, "--trainer_python=/no/python"))
    bare = interpreter(tmp_path, f'exec "{sys.executable}" -S "$@"')
    assert "install minigo's dependencies there" in commands.refusal(*loop(run, bare))
    assert not run.flags.exists()
    assert not run.selfplay.exists()


PLAN = '{"device": "ipu", "effective_batch_size": 32, "iterations_per_loop": 8}'
ONLY_THE_PROBE = f"""case "$*" in *--data_benchmark*) echo '{PLAN}'; exit; esac"""


@pytest.mark.integration
@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [("echo out of tiles >&2; exit 1", 1, "failed: out of tiles"), ("kill $PPID; sleep 9", 0, "")],
    ids=["it fails", "the loop is stopped"],
)
def test_training_that_does_not_come_back_costs_no_games(
    commands, run, tmp_path, ending, status, message
):
    broken = interpreter(tmp_path, f"{ONLY_THE_PROBE}\nexec sh -c '{ending}'")
    assert commands.run(*loop(run, broken, "--iterations=1", "--eval_share=0")) == status
    assert message in commands.err
    assert list(model_file.numbered_models(run.models)) == [0]
    assert not any((run.work_dir / "trainer").iterdir())
    played = sum(len(shards.read(path).games) for path in run.root.rglob("*.zz"))
    result = commands.json(*loop(run, "--trainer_python="))
    assert result["games"] >= played >= 48
    assert model_file.load(run.root).step > 0
