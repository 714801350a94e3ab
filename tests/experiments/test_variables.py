"""What a script sets in its own modules holds on workers too."""

import json
import subprocess
import sys

import pytest

MODULE = """
import abc, collections, dataclasses, enum, functools, logging, threading
import exposim, numba, pydantic
import constants

LOG, LOCK, Point = logging.getLogger(__name__), threading.Lock(), collections.namedtuple("Point", "x")
Colour = enum.Flag("Colour", "RED BLUE")
FAST, SLOW, UNSET = object(), object(), object()
MODE, OTHER, COLOUR, POINT, BASE = FAST, constants.LEFT, Colour.RED, Point(0), 0
OPTIONS = {"mode": FAST, "size": 0}
CURVE, _table = abs, None

@dataclasses.dataclass
class Box(abc.ABC):
    size: int = 0

    @classmethod
    def load(cls):
        global _table
        _table = BASE

BOX = Box()

@numba.njit
def twice(x):
    return 2 * x

def is_unset(value=UNSET):
    return value is UNSET

class Probe(exposim.Metric):
    made: int = pydantic.Field(default_factory=lambda: BASE)

    def measure(self, state, outcome):
        Box.load()
        return {
            "sentinel": MODE is SLOW and MODE is not FAST and is_unset(),
            "elsewhere": OTHER is constants.RIGHT and OTHER is not constants.LEFT,
            "inside": OPTIONS["size"] * (OPTIONS["mode"] is FAST),
            "flag": COLOUR is Colour.RED | Colour.BLUE,
            "records": POINT.x + BOX.size,
            "curve": CURVE(3),
            "default": self.made,
            "loaded": _table or 0,
        }
"""
CHANGES = """
import constants, probing as p
p.MODE, p.OTHER, p.COLOUR, p.BASE = p.SLOW, constants.RIGHT, p.Colour.RED | p.Colour.BLUE, 7
p.OPTIONS["size"], p.POINT, p.BOX.size, p.CURVE = 4, p.Point(2), 3, lambda x: x * x
metric = p.Probe()
"""
IN_THE_SCRIPT = """
import constants
constants.LEVEL = 5
class Level(exposim.Metric):
    def measure(self, state, outcome):
        return {"level": constants.LEVEL}
metric = Level()
"""
FROM_A_FILE = """
import constants
constants.LEVEL = 5
metric = "levels.py:Level"
"""
FILE = """
import constants, exposim, pydantic
class Level(exposim.Metric):
    level: int = pydantic.Field(default_factory=lambda: constants.LEVEL)
    def measure(self, state, outcome):
        return {"level": self.level}
"""
LATE = """
import exposim
class Level(exposim.Metric):
    def measure(self, state, outcome):
        from constants import LEVEL
        return {"level": LEVEL}
"""
JOB = """
world = {"consumers": 30, "producers": 20}
scenario = exposim.Scenario(rounds=1, world=world, record={"metrics": [metric]}, sweep={"replicates": 3})
print(exposim.run(scenario, workers=2, report=False).runs.to_json(orient="records"))
"""
PROBED = {
    "sentinel": 1,
    "elsewhere": 1,
    "inside": 4,
    "flag": 1,
    "records": 5,
    "curve": 9,
    "default": 7,
    "loaded": 7,
}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (CHANGES, PROBED),
        (IN_THE_SCRIPT, {"level": 5}),
        (FROM_A_FILE, {"level": 5}),
        (FROM_A_FILE.replace("levels.py", "late.py"), {"level": 5}),
    ],
    ids=["module", "script", "file", "imported late"],
)
def test_every_run_on_a_worker_sees_what_the_script_set(tmp_path, script, expected):
    (tmp_path / "constants.py").write_text("LEFT, RIGHT, LEVEL = object(), object(), 0")
    (tmp_path / "probing.py").write_text(MODULE)
    (tmp_path / "levels.py").write_text(FILE)
    (tmp_path / "late.py").write_text(LATE)
    (tmp_path / "study.py").write_text(f"import exposim\n{script}{JOB}")
    done = subprocess.run([sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    runs = json.loads(done.stdout.splitlines()[-1])
    assert [{key: run[key] for key in expected} for run in runs] == [expected] * 3
