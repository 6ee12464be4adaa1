"""One module for each command.

Its docstring is its help. It has `ARGUMENTS` (positional, for the usage line), `FLAGS`, perhaps
`DEFAULTS` of its own, and `run(settings)`, which returns what `--json` prints.
"""

COMMANDS = {
    "loop": "Learn from zero: self-play, train, evaluate, repeat.",
    "bootstrap": "Write an untrained model.",
    "selfplay": "Play a model against itself and write training records.",
    "train": "Train on record files.",
    "validate": "Measure a model's losses on record files.",
    "evaluate": "Play a match between models, GNU Go or any GTP engine.",
    "import_model": "Convert a checkpoint or .minigo file of Minigo's.",
    "bigtable": "Show, export, import or trim the games in Bigtable.",
    "benchmark": "Measure speed on this machine.",
}
