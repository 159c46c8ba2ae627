"""The commands that use a trained model."""

from collections.abc import Sequence
from pathlib import Path

from hallucinate_jax.commands.parsing import Parser, count, local_path, names, path

_MODEL = "a workdir, an exported file, or the bundled `road` or `shape`"
_EXTRAS = {
    "probabilities": "NAME.probabilities.npy: each class's, for each cell",
    "entropy": "NAME.entropy.npy: each cell's uncertainty in bits",
    "guessed": "NAME.guessed.png or .npy: a mask of the cells that changed",
}


def _paths(text: str) -> list[Path]:
    return [path(name) for name in names(text)]


def _add_shared_options(parser: Parser) -> None:
    parser.add_argument("--legend", default="", help="what file values mean: 0=1,1=0,3=unknown")
    parser.add_argument("--denoise", action="store_true", help="let known cells change too")
    parser.add_argument(
        "--ensemble", type=_paths, default=[], metavar="MODEL,...", help="average with these too"
    )


def complete(arguments: Sequence[str]) -> None:
    parser = Parser("complete", "Fills the unknown cells (255) of images, arrays and ROS maps.")
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="files, folders or globs")
    parser.add_argument("--output", required=True, type=local_path, help="a file, or a folder")
    _add_shared_options(parser)
    add = parser.add_argument
    add("--keep_values", action="store_true", help="write the legend's values, not class ids")
    add("--cell_size", type=float, metavar="METRES", help="the input's, if it is not the model's")
    add("--as_blocks", action="store_true", help="label maps: write block matrices")
    add("--seed", type=int, help="PixelCNNs: sample instead of decoding greedily")
    add = parser.add_argument_group("what stays unknown").add_argument
    add("--fill", type=local_path, metavar="MASK", help="fill only where this mask is not 0")
    add(
        "--confidence", type=float, default=0.0, metavar="P", help="fill only from this probability"
    )
    add("--reach", type=float, metavar="METRES", help="fill only so near a known cell (ROS: 1)")
    add = parser.add_argument_group("what else to write").add_argument
    add("--preview", type=local_path, metavar="PNG", help="some of the grids, in colour")
    for extra, text in _EXTRAS.items():
        add(f"--{extra}", action="store_true", help=text)
    add("--heat_maps", type=names, default=(), metavar="CLASS,...", help="NAME.heat.npz and .png")
    options = vars(parser.parse_intermixed_args(arguments))

    from hallucinate_jax.formats.buckets import is_remote
    from hallucinate_jax.inference.complete_files import Extras, complete_files
    from hallucinate_jax.inference.model import load
    from hallucinate_jax.inference.storage import model_file

    files = [model_file(each) for each in (options.pop("model"), *options.pop("ensemble"))]
    extras = Extras(**{name: options.pop(name) for name in (*_EXTRAS, "heat_maps")})
    written = complete_files(
        load(*files),
        extras=extras,
        protected=[each for each in files if not is_remote(each)],
        **options,
    )
    print(f"Wrote {written[0]}" + (f" and {len(written) - 1} more." if written[1:] else "."))


def evaluate(arguments: Sequence[str]) -> None:
    parser = Parser("evaluate", "Scores a model, or another tool's predictions.")
    parser.add_argument("source", metavar="MODEL", help="or files of predicted grids")
    parser.add_argument("--test", required=True, help=".npz files with `observed` and `truth`")
    parser.add_argument("--output", type=path, metavar="JSON", help="also save every score")
    parser.add_argument(
        "--beside", type=path, metavar="MODEL", help="with predictions: add its rows to the table"
    )
    _add_shared_options(parser)
    options = vars(parser.parse_args(arguments))
    output = options.pop("output")
    if output and output.suffix != ".json":
        parser.error(f"--output={output} must name a .json file")

    from hallucinate_jax.inference import comparison

    comparisons = comparison.evaluate(**options)
    print(comparisons)
    if output:
        comparison.save_comparisons(output, comparisons)


def quiz(arguments: Sequence[str]) -> None:
    parser = Parser("quiz", "Writes a page on which a person fills the holes, against the model.")
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("--test", required=True, help=".npz files with `observed` and `truth`")
    parser.add_argument("--output", required=True, type=path, metavar="HTML")
    parser.add_argument("--count", type=count, default=10, help="maps to paint (10)")
    options = parser.parse_args(arguments)
    if options.output.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--output={options.output} must name an .html file")

    from hallucinate_jax.inference import human_quiz
    from hallucinate_jax.inference.model import load

    human_quiz.quiz(load(options.model), options.test, options.count).save(options.output)
    print(f"Wrote {options.output}. Open it in a browser.")


def export(arguments: Sequence[str]) -> None:
    parser = Parser("export", "Writes a model as one file that describes itself.")
    parser.add_argument("source", metavar="MODEL", help=_MODEL)
    parser.add_argument("--output", required=True, type=path, metavar="FILE", help="such as my.npz")
    parser.add_argument("--half", action="store_true", help="16-bit kernels, for half the size")
    options = parser.parse_args(arguments)

    from hallucinate_jax.inference import storage

    storage.export(**vars(options))
    print(f"Wrote {options.output}.")
