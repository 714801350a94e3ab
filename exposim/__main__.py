"""`python -m exposim`."""

import sys
from pathlib import Path

# Python puts the current folder first, where a user's analysis.py or simulation.py would hide ours.
if Path(sys.path[0]) == Path.cwd():
    sys.path.append(sys.path.pop(0))

from exposim.cli import main

main()
