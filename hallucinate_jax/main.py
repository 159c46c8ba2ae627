"""The command line. Each command is one call into the library, imported when it is needed."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from hallucinate_jax.allocator import keep_freed_memory
from hallucinate_jax.errors import InputError


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, usage: str | None = None) -> None:
        name = f"hallucinate-jax {command}".strip()
        super().__init__(name, usage, description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _print_tables(comparisons: Mapping[str, Any]) -> None:
    print("\n\n".join(comparison.table(name) for name, comparison in comparisons.items()))


def _parse_with_overrides(
    parser: _Parser, arguments: Sequence[str]
) -> tuple[argparse.Namespace, dict[str, str]]:
    """The parser's own options, and the text of each --config.FIELD."""
    fields = {word.split("=")[0] for word in arguments if word.startswith("--config.")}
    for field in fields:
        parser.add_argument(field, dest=field, help=argparse.SUPPRESS)
    options, strays = parser.parse_known_args(arguments)
    if strays:
        fix = f"the commands are {', '.join(_COMMANDS)}, and --config.FIELD=VALUE sets a field"
        if strays[0].startswith(("config", "workdir")):
            fix = f"write --{strays[0]}"
        raise InputError(f"unexpected argument {strays[0]!r}; {fix}")

    from absl import logging

    # Orbax reports every save at length.
    logging.set_verbosity(logging.ERROR)
    return options, {field.removeprefix("--config."): getattr(options, field) for field in fields}


def _default_workdir(config: str) -> Path:
    return Path("runs", Path(config).name.replace(".py", "").replace(":", "_"))


def _train(arguments: Sequence[str]) -> None:
    parser = _Parser(
        "",
        "Trains a model, or resumes, and scores it. Each command has its own --help.",
        "%(prog)s --config=FILE[:VARIANT] [--workdir=DIR] [--config.FIELD=VALUE ...]\n"
        "       %(prog)s complete MODEL INPUT... --output=PATH\n"
        "       %(prog)s evaluate MODEL --test=PATH\n"
        "       %(prog)s sweep FILE[:VARIANT] [--workdir=DIR] [--config.FIELD=VALUE ...]",
    )
    parser.add_argument("--config", metavar="FILE[:VARIANT]", help="such as configs/road.py")
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/FILE_VARIANT")
    options, overrides = _parse_with_overrides(parser, arguments)
    if not options.config:
        parser.error("--config is missing, such as --config=configs/road.py")

    from hallucinate_jax.config import load_config

    config = load_config(options.config, overrides)
    workdir = options.workdir or _default_workdir(options.config)

    from hallucinate_jax.training.experiment import train_and_evaluate

    if comparisons := train_and_evaluate(config, workdir):
        _print_tables(comparisons)
        print(f"\nThe model, its scores and example pictures are in {workdir}.")
    else:
        print(f"The model is in {workdir}. No data was held out, so it has not been scored.")


def _share(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 1/4 or 4/4")
    return int(part), int(parts)


def _sweep(arguments: Sequence[str]) -> None:
    parser = _Parser("sweep", "Runs a file's trials and tabulates their scores over seeds.")
    parser.add_argument("file", metavar="FILE[:VARIANT]", help="such as configs/sweeps/methods.py")
    parser.add_argument("--workdir", type=_path, metavar="DIR", help="default: runs/FILE_VARIANT")
    parser.add_argument("--share", type=_share, default="1/1", metavar="K/N", help="run a part")
    options, overrides = _parse_with_overrides(parser, arguments)
    workdir = options.workdir or _default_workdir(options.file)

    import jax

    from hallucinate_jax.training.sweep import load_trials, run_sweep

    trials = load_trials(options.file, overrides)
    # Trials that differ in their seed run the same programs.
    jax.config.update("jax_compilation_cache_dir", str(workdir / ".compiled"))
    summary, unfinished, failures = run_sweep(trials, workdir, options.share)
    print(summary.markdown())
    print(f"{len(trials) - unfinished} of {len(trials)} trials are finished, in {workdir}.")
    if failures:
        folder, cause = next(iter(failures.items()))
        raise InputError(f"{len(failures)} of the trials failed, first {folder}: {cause}")


def _add_reading_options(parser: _Parser) -> None:
    parser.add_argument("--legend", default="", help="what file values mean: 0=1,1=0,3=unknown")
    parser.add_argument("--denoise", action="store_true", help="let known cells change too")


def _complete(arguments: Sequence[str]) -> None:
    parser = _Parser("complete", "Fills the unknown cells (255) of PNG, .npy and .npz grids.")
    parser.add_argument("model", metavar="MODEL", help="a workdir, or a copy of its model.npz")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="files, folders or globs")
    parser.add_argument("--output", required=True, type=_path, help="a file, or a folder")
    parser.add_argument("--preview", type=_path, metavar="PNG", help="also draw some in colour")
    parser.add_argument(
        "--heat_maps",
        type=lambda text: [name.strip() for name in text.split(",")],
        default=(),
        metavar="CLASS,...",
        help="also write these classes' probabilities, as OUTPUT.heat.npz and OUTPUT.heat.png",
    )
    parser.add_argument("--as_blocks", action="store_true", help="label maps: write block matrices")
    parser.add_argument("--seed", type=int, help="PixelCNNs: sample instead of decoding greedily")
    _add_reading_options(parser)
    options = vars(parser.parse_intermixed_args(arguments))

    from hallucinate_jax.inference.complete_files import complete_files
    from hallucinate_jax.inference.model import load

    written = complete_files(load(options.pop("model")), **options)
    print(f"Wrote {written[0]}" + (f" and {len(written) - 1} more." if written[1:] else "."))


def _evaluate(arguments: Sequence[str]) -> None:
    parser = _Parser("evaluate", "Scores a model, or another tool's predictions.")
    parser.add_argument("source", metavar="MODEL", type=_path, help="or files of predicted grids")
    parser.add_argument("--test", required=True, help=".npz files with `observed` and `truth`")
    parser.add_argument("--output", type=_path, metavar="JSON", help="also save every score")
    parser.add_argument(
        "--beside", type=_path, metavar="MODEL", help="with predictions: add its rows to the table"
    )
    _add_reading_options(parser)
    options = vars(parser.parse_args(arguments))
    output = options.pop("output")
    if output and output.suffix != ".json":
        parser.error(f"--output={output} must name a .json file")

    from hallucinate_jax.inference.comparison import evaluate, save_comparisons

    comparisons = evaluate(**options)
    _print_tables(comparisons)
    if output:
        save_comparisons(output, comparisons)


_COMMANDS = {"complete": _complete, "evaluate": _evaluate, "sweep": _sweep}


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    try:
        if arguments and arguments[0] in _COMMANDS:
            _COMMANDS[arguments[0]](arguments[1:])
        else:
            _train(arguments)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. A run resumes from its last checkpoint.", file=sys.stderr)
        return 130
    return 0


def main() -> None:
    keep_freed_memory()
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
