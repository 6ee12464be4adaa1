"""Writes a model for other programs, and checks the result against the model.

--format=savedmodel makes --export_path a TensorFlow SavedModel. --format=aot compiles a shared
library that needs no TensorFlow, and puts it and its C header there; that takes a C++ compiler.
--format=onnx makes it an ONNX file for any batch size.
"""

from typing import Any

from dual_net import custom_file, runtime
from dual_net.config import TrunkFunction
from dual_net.custom_file import CustomFile
from dual_net.export import aot, onnx_file
from flags import configs
from flags.settings import Settings
from minigo import files, model_file
from minigo.model_file import Model
from preprocessing import remote
from rl_loop import console, outputs

ARGUMENTS = ""
FLAGS = ("load_file", "export_path", "format", "batch_size", "target_cpu", "board_size", "custom")


def run(settings: Settings) -> dict[str, Any]:
    stored = model_file.load(settings.required_path("load_file"))
    model = stored.on_board(settings.on_given_board(stored.config).board_size)
    custom = configs.custom(settings, model.config, settings.load_file)
    if settings.export_path and "://" not in settings.export_path:
        outputs.require_outside_runs(settings.required_path("export_path"))
    if settings.format == "aot":
        return _library(settings, model, custom)
    if settings.format == "onnx":
        return _onnx(settings, model, custom)
    target = remote.locate(settings.export_path or str(settings.required_path("export_path")))
    runtime.start()
    remote.require_writable_file(remote.locate(f"{target}/saved_model.pb"))
    from dual_net.export import saved_model

    error = saved_model.export(model, target, _trunk(model, custom))
    console.say(f"Wrote {target}, which is within {error:.0e} of the model.")
    return {"path": str(target), "error": error}


def _library(settings: Settings, model: Model, custom: CustomFile | None) -> dict[str, Any]:
    target = settings.required_path("export_path")
    aot.find_compiler()
    runtime.start()
    trunk = _trunk(model, custom)
    console.note("Compiling ...")
    made = aot.export(model, target, settings.batch_size, settings.target_cpu, trunk)
    console.say(f"Wrote {made.library} and {made.header}, within {made.error:.0e} of the model.")
    paths = {"path": target, "library": made.library, "header": made.header}
    return {**{name: str(path) for name, path in paths.items()}, "error": made.error}


def _onnx(settings: Settings, model: Model, custom: CustomFile | None) -> dict[str, Any]:
    target = settings.required_path("export_path")
    outputs.require_not_among(target, [model_file.resolve(settings.required_path("load_file"))])
    onnx_file.require_packages()
    files.require_writable_file(target)
    runtime.start()
    error = onnx_file.export(model, target, _trunk(model, custom))
    console.say(f"Wrote {target}, which is within {error:.0e} of the model.")
    return {"path": str(target), "error": error}


def _trunk(model: Model, custom: CustomFile | None) -> TrunkFunction | None:
    """The model's custom trunk, if it has one. Keras must have been started."""
    return custom_file.run(custom).trunk if model.config.custom_trunk else None
