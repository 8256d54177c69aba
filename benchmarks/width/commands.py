"""Each command as a whole process, on a small file."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import Options, command, timed
from benchmarks.width.tables import small_file


def time_commands(options: Options) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file, model = small_file(Path(scratch)), Path(scratch, "model")
        train = command("train", file, "--target", "label", "--out", model)
        # Each command with its goal in seconds, if it has one.
        commands = {
            "--help": (command("--help"), 0.3),
            "inspect": (command("inspect", file), None),
            "train": (train, None),
            "predict": (command("predict", model, file), 2),
            "evaluate": (command("evaluate", model, file), None),
            "show": (command("show", model), None),
            "theory": (
                command("theory", "sample-complexity", "--epsilon=0.1", "--hypotheses=9"),
                None,
            ),
            "demo": (command("demo", "--out", Path(scratch, "demo")), 5),
        }
        if not (chosen := [name for name in commands if options.only in f"commands, {name}"]):
            return
        # This leaves a model for the others, and compiles most of what they need.
        first_training, _ = timed(train)
        print("\nCommands, as whole processes\n\n| command | seconds | goal |\n|---|--:|--:|")
        for name in chosen:
            run, goal = commands[name]
            if options.quick:
                seconds = first_training if run is train else timed(run)[0]
            else:
                run()
                seconds = statistics.median(timed(run)[0] for _ in range(options.repeats))
            print(f"| `surefit {name}` | {seconds:.2f} | {goal or ''} |", flush=True)
