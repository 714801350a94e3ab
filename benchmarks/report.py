"""What the report adds to `exposim run`, in seconds and bytes.

python benchmarks/report.py [SCENARIO]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 5


def seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "exposim", "run", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "results")
        command = (sys.argv[1] if len(sys.argv) > 1 else "quickstart", "--out", str(folder))
        seconds(*command)  # the later commands find every run done, so only the report tells them apart
        added = [seconds(*command) - seconds(*command, "--no-report") for _ in range(REPEATS)]
        size = (folder / "report.html").stat().st_size
        print(f"The report adds {statistics.median(added):.2f} s and has {size / 1e6:.2f} MB.")
