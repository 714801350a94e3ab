import sys
from collections import namedtuple

import pytest

from exposim.cli import main

Finished = namedtuple("Finished", "code out err")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `exposim` in an empty folder. An error that would show a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["exposim", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Finished(ending.value.code or 0, *capsys.readouterr())

    return call
