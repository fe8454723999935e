"""Threads, signals and other processes."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pytest
from conftest import SCRIPTS

import tpca
from _tpca import native

# Hours of work, so that only a signal can end it.
ENDLESS = {
    "opening": "tpca.fit(np.broadcast_to(1.0, [10**6] * 3))",
    "eig": "tpca.eig(np.random.rand(40, 40, 40), tol=0, max_iter=10**9)",
    "study": "tpca.study(trials=10**11, out='out')",
    "moments": "tpca.moments(np.random.rand(100000, 8), replicates=10**5)",
}
unix = pytest.mark.skipif(os.name != "posix", reason="it needs fork and signals")


def interrupted(arguments: list[Any]) -> tuple[int, str]:
    """Presses Ctrl-C once the program shows progress. Gives its status and all its stderr."""
    # Under a shell's `&` the signal is ignored, and a child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            progress = process.stderr.readline()
            process.send_signal(signal.SIGINT)
            return process.wait(60), progress + process.stderr.read()
        finally:
            process.kill()


@unix
@pytest.mark.parametrize("name", ENDLESS)
def test_long_work_shows_progress_and_ctrl_c_stops_it(name: str) -> None:
    status, text = interrupted([sys.executable, "-c", f"import numpy as np, tpca; {ENDLESS[name]}"])
    assert text.startswith("[")
    assert (status, text.splitlines()[-2]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert Path("out/checkpoint").exists() == ("`resume`" in text) == (name == "study")


@unix
@pytest.mark.usefixtures("tensor")
def test_ctrl_c_ends_the_installed_command() -> None:
    line = "eig x.npy --tol 0 --max-iter 1000000000"
    assert interrupted([SCRIPTS / "tpca", *line.split()])[0] == -signal.SIGINT


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it counts threads in /proc")
def test_other_threads_run_meanwhile_and_see_so_many_workers() -> None:
    class Seen(Exception):
        pass

    def stop(*_: object) -> None:
        raise Seen

    def tasks() -> set[str]:
        return set(os.listdir("/proc/self/task"))

    def watch() -> None:
        others = tasks()
        watching.set()
        while not Path("out/checkpoint").exists():
            threading.Event().wait(0.01)
        workers.extend(tasks() - others)
        signal.raise_signal(signal.SIGUSR2)

    workers: list[str] = []
    watching, before = threading.Event(), signal.signal(signal.SIGUSR2, stop)
    threading.Thread(target=watch, daemon=True).start()
    watching.wait()
    with pytest.raises(Seen):
        tpca.study(trials=10**11, threads=5, out="out", quiet=True)
    signal.signal(signal.SIGUSR2, before)
    assert len(workers) == 5


def work(seed: int) -> tuple[Any, ...]:
    """A fit, and questions that have threads of their own."""
    edges = np.random.default_rng(seed).integers(0, 30, (3000, 3)) + [[0], [30]] * 1500
    groups = tpca.groups(edges, replicates=0, seed=seed)
    return tpca.simulate(n=12, beta=9, seed=seed), groups.predict(edges), groups.tables["nodes"]


@unix
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_threads_forks_and_joblib_give_the_same_results() -> None:
    expected = [work(seed) for seed in range(3)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        forked = pool.map_async(work, range(3)).get(60)
    with ThreadPoolExecutor(3) as threads:
        threaded = list(threads.map(work, range(3)))
    for results in (forked, threaded):
        for (fit, *rest), (first, *others) in zip(results, expected, strict=True):
            assert fit.components == first.components
            np.testing.assert_equal(rest, others)
    fits = joblib.Parallel(2)(joblib.delayed(tpca.simulate)(n=12, beta=9, seed=s) for s in range(3))
    assert [fit.components for fit in fits] == [first[0].components for first in expected]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="it needs MPI")
def test_each_rank_of_mpi4py_fits_on_its_own_share() -> None:
    script = """
from mpi4py import MPI
import os, tpca
fits = MPI.COMM_WORLD.gather(tpca.simulate(n=12, beta=9, seed=MPI.COMM_WORLD.rank))
for seed, fit in enumerate(fits or []):
    assert fit.components == tpca.simulate(n=12, beta=9, seed=seed).components
    assert fit.resources["threads"] <= max(os.cpu_count() // 2, 1)
    print(seed, end="")
"""
    settings = {
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
    }
    if os.geteuid() == 0:
        settings |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    launch = ["mpirun", "-n", "2", sys.executable, "-c", script]
    assert subprocess.check_output(launch, env=os.environ | settings, timeout=120) == b"01"


def test_a_panic_is_an_ordinary_exception() -> None:
    beyond_the_nodes = (np.array([7], np.uint32), np.array([1], np.uintp))
    with pytest.raises(RuntimeError, match="this is a bug in tpca"):
        native.run("groups", ["groups", "-"], (["a"], beyond_the_nodes, None, None), {}, [])


def test_the_package_needs_only_numpy_and_its_command_not_even_that() -> None:
    script = """
import sys, _tpca
assert "numpy" not in sys.modules
import tpca
tpca.simulate(n=9)._repr_html_()
assert not {"scipy", "pandas", "sklearn", "xgi"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
