"""One module for each command, and the ways to call them and to list their flags.

A command's docstring is its help. It has `ARGUMENTS` (positional, for the usage line), `FLAGS`, and
`run(settings)`, which returns what `--json` prints. It may have `DEFAULTS` of its own, an
`exit_status(result)` and, if its flags are many, the `MAIN_FLAGS` that `--help` shows.
"""

COMMANDS = {
    "doctor": "Check this machine and its device, and recommend flags.",
    "loop": "Learn from zero: self-play, train, evaluate, repeat.",
    "status": "Say whether a run is running, and how it is doing.",
    "report": "Write a page that shows how a run is doing.",
    "rollback": "Take a run back to one of its generations.",
    "bootstrap": "Write an untrained model.",
    "selfplay": "Play a model against itself and write training records.",
    "train": "Train on record files.",
    "validate": "Measure a model's losses on record files.",
    "evaluate": "Play a match between models, GNU Go or any GTP engine.",
    "rate": "Rate models and engines in a tournament, on a fixed scale.",
    "compare": "Find out whether other flags learn better, over several seeds.",
    "calibrate": "Play the matches that fix the rating scale.",
    "play": "Play, study and watch games in a browser.",
    "review": "Find the worst moves in SGF games.",
    "gtp": "Play as an engine for a Go GUI or server.",
    "import_sgf": "Turn SGF games and archives of them into training records.",
    "export": "Write a model as a SavedModel, an ONNX file or a compiled library.",
    "import_model": "Convert a checkpoint or .minigo file of Minigo's.",
    "bigtable": "Show, export, import or trim the games in Bigtable.",
    "benchmark": "Measure speed, or strength after a fixed time, on this machine.",
}
