"""The command line. Each command is one call into the library, imported when it is needed."""

import signal
import sys
from collections.abc import Sequence

from hallucinate_jax.commands import inference, prepare, training
from hallucinate_jax.errors import InputError
from hallucinate_jax.process import keep_compiled_programs, keep_freed_memory

_COMMANDS = {
    "complete": inference.complete,
    "evaluate": inference.evaluate,
    "export": inference.export,
    "prepare": prepare.prepare,
    "quiz": inference.quiz,
    "sweep": training.sweep,
}


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    try:
        if arguments and arguments[0] in _COMMANDS:
            _COMMANDS[arguments[0]](arguments[1:])
        else:
            training.train(arguments)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(str(stop) or "Interrupted. A run resumes from its last checkpoint.", file=sys.stderr)
        return 128 + getattr(stop, "number", signal.SIGINT)
    return 0


def main() -> None:
    keep_freed_memory()
    keep_compiled_programs()
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
