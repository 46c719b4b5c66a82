"""What the tests share: a smooth surface, and the command that came in the wheel."""

import os
import subprocess
import sysconfig

import numpy as np
import pytest

# Without this scikit-learn skips one of its checks. It must be set before SciPy is imported.
os.environ["SCIPY_ARRAY_API"] = "1"


def truth(X):
    X = np.asarray(X, dtype=float)
    return np.sin(3 * X[:, 0]) + X[:, 1] ** 2


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def noisy(rng):
    """Samples whose errors are at most 0.05, and a query."""
    X = rng.random((80, 2))
    return X, truth(X) + rng.uniform(-0.05, 0.05, 80), rng.random((25, 2))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working folder, with this environment's `optrec` first on the path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    return tmp_path


@pytest.fixture
def command(scratch):
    """Runs the command, checks its exit status, and returns what it printed."""

    def run(line, status=0):
        done = subprocess.run(["optrec", *line.split()], capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run
