"""The one place that chooses how a model is run for playing."""

import threading
from collections.abc import Callable

from dual_net import custom_file, devices
from dual_net.config import DeviceConfig, TrainingConfig
from dual_net.custom_file import CustomFile
from minigo import model_file
from minigo.evaluator import Evaluator
from minigo.inference import cpu_evaluator
from minigo.model_file import Model
from rl_loop import console, hardware

EvaluatorMaker = Callable[[Model], Evaluator]

SLOWER_WITH_CUSTOM_TRUNK = (
    "A custom trunk plays through Keras, which on a CPU is several times slower than the kernel "
    "that runs the built-in one."
)

_starting_keras = threading.Lock()  # A Ray actor's games and its matches may both be first.


def on_cpu(precision: str) -> str:
    """What `--precision` means for the CPU kernel, which has no floats of 16 bits."""
    return precision if precision in cpu_evaluator.PRECISIONS else "auto"


def describe(gpus: list[DeviceConfig], precision: str, has_custom_trunk: bool = False) -> str:
    """Where models play, and on a CPU in what arithmetic."""
    if gpus or has_custom_trunk:
        return hardware.describe(gpus)
    return f"the CPU in {cpu_evaluator.describe_precision(on_cpu(precision))}"


class EvaluatorFactory:
    """An `EvaluatorMaker` that gives each model the fastest evaluator that can run it.

    That is Keras on the `gpu` if there is one, in that config's precision. On a CPU it is the
    kernel, in the `precision` that the flag names, except that a custom trunk needs Keras, with
    `threads` threads (0: all cores), and the `custom` file. Keras is loaded only when it is first
    needed. `warn` is told of the first model that rounds badly.
    """

    def __init__(
        self,
        gpu: DeviceConfig | None = None,
        custom: CustomFile | None = None,
        *,
        keras_backend: str = DeviceConfig.keras_backend,
        precision: str = DeviceConfig.precision,
        threads: int = 0,
        announce: Callable[[str], None] = lambda message: None,
        warn: Callable[[str], None] = console.warn,
    ) -> None:
        self._gpu = gpu
        self._custom = custom
        self._device = gpu or DeviceConfig(keras_backend, use_gpu=False)
        self._precision = on_cpu(precision)
        self._threads = threads
        self._warn: Callable[[str], None] | None = warn
        self._announce = announce
        self._through_keras: dict[bool, EvaluatorMaker] = {}  # by whether the trunk is custom

    def __call__(self, model: Model) -> Evaluator:
        is_custom = bool(model.config.custom_trunk)
        if is_custom and self._custom is None:
            raise model_file.custom_trunk_needed()
        if not (is_custom or self._gpu):
            return cpu_evaluator.in_precision(model, self._precision, self._warn_once)
        with _starting_keras:
            is_first = is_custom not in self._through_keras
            if is_first:
                self._through_keras[is_custom] = self._start_keras(is_custom)
        evaluator = self._through_keras[is_custom](model)
        if is_first and not self._gpu:
            self._announce(SLOWER_WITH_CUSTOM_TRUNK)
        return evaluator

    def _warn_once(self, message: str) -> None:
        """A worker gets new weights every second, and they would all round alike."""
        warn, self._warn = self._warn, None
        if warn:
            warn(message)

    def _start_keras(self, is_custom: bool) -> EvaluatorMaker:
        plan = devices.make_plan(self._device, TrainingConfig(train_threads=self._threads))
        from dual_net.compiled_evaluator import Accelerator

        return Accelerator(plan, custom_file.run(self._custom).trunk if is_custom else None)
