"""Threads, signals and forks. Nothing is timed: a deadline only keeps a hang from holding up the other tests."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from optrec import Regressor

DEADLINE = 300
START = """
import os, signal, sys, threading, time
from pathlib import Path
import numpy as np
from optrec import Regressor

X = np.random.default_rng(0).random((15_000, 5))
y = np.sin(9 * X).sum(axis=1)

def workers():
    "How many of optrec's threads are alive."
    def name(task):
        try:
            return (task / "comm").read_text().strip()
        except OSError:
            return None
    return sum(name(task) == "optrec" for task in Path("/proc/self/task").iterdir())

def once(condition):
    while not condition():
        time.sleep(0.001)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds threads in /proc")


def printed_by(script):
    arguments = [sys.executable, "-c", START + textwrap.dedent(script)]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=DEADLINE, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@on_linux
@pytest.mark.parametrize(
    "work",
    ["model.fit(X, y)", "model.predict(query)", "model.predict_interval(query)", "model.predict_gradient(query)"],
)
def test_python_runs_during_the_work_and_can_interrupt_it(work):
    script = f"""
        model, query = Regressor("matern:nu=1.5,length=1").fit(X[:600], y[:600]), np.tile(X, (100, 1))
        before = model.predict(X[:3])
        once(lambda: not workers())
        def interrupt(*_):
            raise KeyboardInterrupt("midway" if workers() else "afterwards")
        signal.signal(signal.SIGINT, interrupt)
        threading.Thread(target=lambda: (once(workers), os.kill(os.getpid(), signal.SIGINT))).start()
        try:
            {work}
        except KeyboardInterrupt as when:
            print(when)
        once(lambda: not workers())
        print((model.predict(X[:3]) == before).all())
    """
    assert printed_by(script) == ["midway", "True"]


@on_linux
def test_python_exits_cleanly_while_a_daemon_thread_fits():
    script = """
        threading.Thread(target=Regressor().fit, args=(X, y), daemon=True).start()
        once(workers)
        print("leaving")
    """
    assert printed_by(script) == ["leaving"]


@on_linux
def test_a_forked_worker_fits_after_its_parent_did():
    script = """
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def fit():
            return Regressor("matern:nu=1.5,length=1").fit(X[:900], y[:900])
        def work(refit):
            return (fit() if refit else model).predict_interval(X[-500:])
        model = fit()
        here = work(False)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*(np.allclose(there, here) for there in pool.map(work, [False, True])))
    """
    assert printed_by(script) == ["True", "True"]


@on_linux
def test_no_call_leaves_a_thread_that_a_fork_would_lose(scratch):
    script = """
        import optrec, pickle
        before = set(os.listdir("/proc/self/task"))
        for name in ("matern", "lipschitz", "sobolev", "besov"):
            Regressor(name, radius="2x", noise="max:0.1").fit(X[:20, :1], np.sin(X[:20, 0])).save("f.optrec")
            model = pickle.loads(pickle.dumps(optrec.load("f.optrec")))
            model.summary(), model.coefficients(), model.predict_interval(X[:9, :1])
        wide = np.random.default_rng(0).random((900, 2))
        Regressor("mix+process:amplitude=1,noise=0.1+radial:nu=1.5,length=1/1").fit(wide, wide[:, 0]).summary()
        np.savetxt("runs.csv", np.c_[np.arange(3000), X[:3000]], delimiter=",", header="x1,a,b,c,d,e", comments="")
        for spec in ("hull:file=runs.csv", "set:file=runs.csv"):
            Regressor(spec, noise="max:0.01").fit([[0], [1]], X[:2, 0]).save("f.optrec")
            optrec.load("f.optrec").predict([[2]])
        once(lambda: not workers())
        print(set(os.listdir("/proc/self/task")) <= before)
    """
    assert printed_by(script) == ["True"]


@on_linux
def test_running_out_of_memory_is_an_exception_that_leaves_the_model_whole(scratch):
    script = """
        import optrec, resource, xarray
        model = Regressor("matern:nu=0.5,length=1,trend=none", noise="none", threads=1).fit(X[:300, :2], y[:300])
        before, query = model.predict(X[:3, :2]), np.tile(X[:, :2], (20, 1))
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 150_000_000, resource.RLIM_INFINITY))
        for work in (
            lambda: model.fit(X[:5000], y[:5000]),
            lambda: model.weights(query),
            lambda: model.grid(shape=(9000, 9000)),
        ):
            try:
                work()
            except MemoryError as error:
                print(isinstance(error, optrec.OutOfMemoryError) and error.needed > 10**8)
        print((model.predict(X[:3, :2]) == before).all())
        # The cells of this file are each small, so that nothing knows their size beforehand.
        Path("runs.csv").write_text(",".join(f"x{k}" for k in range(100)) + ("\\n" + "a," * 99 + "1") * 100_000)
        try:
            Regressor("hull:file=runs.csv", noise="none", threads=1).fit([[0]], [0])
        except optrec.OutOfMemoryError:
            print(True)
    """
    assert printed_by(script) == ["True"] * 5


def test_threads_share_a_model(noisy):
    X, y, query = noisy
    model = Regressor().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict_interval, [query] * 8))
    np.testing.assert_array_equal(results, [model.predict_interval(query)] * 8)


@pytest.mark.parametrize("share", ["1", "0", "", "2,1", "many"])
def test_the_thread_count_changes_no_result(noisy, monkeypatch, share):
    X, y, query = noisy
    expected = Regressor(threads=2).fit(X, y).predict(query)
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    np.testing.assert_allclose(Regressor().fit(X, y).predict(query), expected, rtol=1e-9)


@on_linux
def test_ctrl_c_stops_the_command_and_leaves_no_model(scratch):
    os.mkfifo("data.csv")
    line = ["optrec", "fit", "data.csv", "-o", "f.optrec"]
    # Opening the pipe waits for the command to open it too, by when it has set its handler.
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as fit, open("data.csv", "w"):
        fit.send_signal(signal.SIGINT)
        assert "stopped" in fit.communicate(timeout=DEADLINE)[1]
    assert (fit.returncode, os.listdir()) == (130, ["data.csv"])
