"""Time and peak memory of any command line, in a new process.

python -m benchmarks.whole_run --config=configs/road.py --workdir=runs/timed
"""

import os
import subprocess
import sys
import time
from collections.abc import Sequence


def measure(arguments: Sequence[str]) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "hallucinate_jax.main", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return f"{time.perf_counter() - start:.1f} s, peak {usage.ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
