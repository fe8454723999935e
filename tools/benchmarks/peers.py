"""The programs to beat, each in its fastest fair form: python -m benchmarks.peers NAME '[ARGS]'.

Libraries are imported where they are needed, because some of these processes are timed whole.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

THREADS = int(os.environ["OPENBLAS_NUM_THREADS"])
Array = np.ndarray[Any, Any]


def best_time(work: Callable[[], object]) -> float:
    """The mean time of a call, in the best of three rounds of about 0.2 s."""
    work()
    started = time.perf_counter()
    work()
    return best_round(work, int(0.2 / (time.perf_counter() - started)) + 1)


def best_round(work: Callable[[], object], calls: int) -> float:
    rounds = []
    for _ in range(3):
        started = time.perf_counter()
        for _ in range(calls):
            work()
        rounds.append((time.perf_counter() - started) / calls)
    return min(rounds)


def in_threads(work: Callable[[Array], object], array: Array) -> None:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, np.array_split(array.reshape(-1), THREADS)))


def filled(shape: tuple[int, ...], dtype: str) -> Array:
    """The time of a product does not depend on the values."""
    return np.full(shape, 0.5, {"f64": np.float64, "f32": np.float32}[dtype])


def by_kronecker(slabs: Array, u: Array) -> Array:
    """X.reshape(n, -1) @ kron(u, u, ...), for one vector or for a block of columns."""
    w = u
    while len(w) < slabs.shape[1]:
        w = (u[:, None] * w[None]).reshape(-1, *u.shape[1:])
    return np.asarray(slabs @ w)


def by_modes(slabs: Array, u: Array) -> Array:
    """One mode after another, from the last."""
    y = slabs.reshape(-1, len(u)) @ u
    while len(y) > len(slabs):
        y = y.reshape(-1, *u.shape)
        y = y @ u if u.ndim == 1 else np.einsum("ijb,jb->ib", y, u)
    return np.asarray(y)


def fastest_step(slabs: Array, u: Array) -> float:
    return min(best_time(lambda: by_kronecker(slabs, u)), best_time(lambda: by_modes(slabs, u)))


def step(n: int, k: int, dtype: str, starts: int) -> float:
    u = filled((n, starts) if starts > 1 else (n,), dtype)
    return fastest_step(filled((n, n ** (k - 1)), dtype), u)


def mapped_step(path: str) -> float:
    x = np.load(path, mmap_mode="r")
    return fastest_step(np.asarray(x).reshape(len(x), -1), filled((len(x),), "f64"))


def distributed_step(n: int, k: int) -> float | None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    rows = np.array_split(np.arange(n), world.size)[world.rank]
    slabs, u = filled((len(rows), n ** (k - 1)), "f64"), filled((n,), "f64")

    def timed(form: Callable[[Array, Array], Array]) -> float:
        def work() -> None:
            y = np.zeros(n)
            y[rows] = form(slabs, u)
            world.Allreduce(MPI.IN_PLACE, y)

        return best_round(work, 8)

    seconds = min(timed(by_kronecker), timed(by_modes))
    return seconds if world.rank == 0 else None


def sparse_step(path: str) -> float:
    """The faster of two forms, on edges that are sorted by their first node."""
    from scipy.sparse import csr_array

    edges = np.load(path)
    n, count = int(edges.max()) + 1, len(edges)
    a, b, c = (np.ascontiguousarray(nodes) for nodes in edges[np.argsort(edges[:, 0])].T)
    u, weights = np.full(n, n**-0.5), np.full(count, 2.0)
    incidences = [
        csr_array((weights, (nodes, np.arange(count))), (n, count)) for nodes in (a, b, c)
    ]

    def pairs() -> list[Array]:
        x, y, z = u.take(a), u.take(b), u.take(c)
        return [y * z, x * z, x * y]

    def by_counting() -> object:
        return sum(np.bincount(i, weights * w, n) for i, w in zip((a, b, c), pairs(), strict=True))

    def by_incidence() -> object:
        return sum(matrix @ w for matrix, w in zip(incidences, pairs(), strict=True))

    return min(best_round(by_counting, 1), best_round(by_incidence, 1))


def xgi_step(path: str) -> float:
    """The product in XGI's H-eigenvector centrality, timed on some of the edges and scaled to all."""
    import xgi
    from xgi.algorithms.centrality import apply

    edges = np.load(path)
    some = edges[:20_000]
    hypergraph = xgi.convert_labels_to_integers(xgi.Hypergraph(some.tolist()))
    u = np.ones(hypergraph.num_nodes)
    seconds = best_round(lambda: apply(hypergraph, u, lambda v, e: np.prod(v[list(e)])), 1)
    return seconds * len(edges) / len(some)


def bandwidth(size: int) -> float:
    """Bytes per second: the best of three ways to read an array of `size` bytes once."""
    x = filled((size // 8 // 4096, 4096), "f64")
    ways: list[Callable[[], object]] = [
        lambda: x @ x[0],
        lambda: np.vdot(x, x),
        lambda: in_threads(np.max, x),
    ]
    return x.nbytes / min(map(best_time, ways))


def dgemm(n: int) -> float:
    """Flops per second."""
    a, b, c = (filled((n, n), "f64") for _ in range(3))
    return 2 * n**3 / best_time(lambda: np.matmul(a, b, out=c))


def blas() -> str:
    from threadpoolctl import threadpool_info

    return "OpenBLAS {version} ({architecture} kernels)".format(**threadpool_info()[0])


def redraw(noise: Array) -> None:
    """With NumPy's fastest generator, on every thread, into memory that is already there."""
    in_threads(lambda part: np.random.Generator(np.random.SFC64()).standard_normal(out=part), noise)


def draw(n: int, k: int) -> float:
    noise = filled((n,) * k, "f64")
    return best_round(lambda: redraw(noise), 1)


def iterate(image: Callable[[Array], Array], u: Array, tolerance: float, steps: int) -> float:
    for _ in range(steps):
        y = image(u)
        eigenvalue, length = y @ u, np.linalg.norm(y)
        if np.linalg.norm(y - eigenvalue * u) < tolerance * length:
            break
        u = y / length
    return float(eigenvalue)


def dense_trial(n: int) -> float:
    """A trial of the paper's Table 1. The spikes act on u without being added to the tensor."""
    noise, rng = filled((n, n * n), "f64"), np.random.default_rng(1)
    strengths = np.array([1, 1.2]) * n**0.5

    def trial() -> None:
        redraw(noise)
        spikes, start = np.linalg.qr(rng.normal(size=(n, 2)))[0], rng.normal(size=n)

        def image(u: Array) -> Array:
            signal = spikes @ (strengths * (u @ spikes) ** 2)
            return np.asarray(signal + by_kronecker(noise, u) / n**0.5)

        iterate(image, start / np.linalg.norm(start), 1e-6, 100)

    return best_round(trial, 1)


def symmetric_trial(n: int, strengths: list[float]) -> float:
    """A trial in symmetric noise of order 3, as the gradient of a cubic form with few coefficients.

    Slab i holds the terms whose largest index is i, in a square: a third of the cells. Each thread
    uses a slab for both of its products at once, while it is in the cache. The weights of the cells
    with a repeated index are left out, as they change nothing in the time.
    """
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    cells = filled((sum(side**2 for side in range(1, n + 1)),), "f64")
    pieces = np.split(cells, np.cumsum(np.arange(1, n) ** 2))
    slabs = [piece.reshape(i + 1, i + 1) for i, piece in enumerate(pieces)]
    rng = np.random.default_rng(1)

    def gradient(u: Array, thread: int) -> Array:
        y = np.zeros(n)
        for i in range(thread, n, THREADS):
            head = u[: i + 1]
            right, left = slabs[i] @ head, head @ slabs[i]
            y[: i + 1] += u[i] * (right + left)
            y[i] += head @ right
        return y

    def trial() -> None:
        redraw(cells)
        spikes, start = np.linalg.qr(rng.normal(size=(n, len(strengths))))[0], rng.normal(size=n)

        def image(u: Array) -> Array:
            noise = sum(pool.map(lambda thread: gradient(u, thread), range(THREADS)))
            return np.asarray(spikes @ (strengths * (u @ spikes) ** 2) + noise / (3 * n) ** 0.5)

        iterate(image, start / np.linalg.norm(start), 1e-6, 100)

    with ThreadPoolExecutor(THREADS) as pool, threadpool_limits(1):
        return best_round(trial, 1)


def plain_trial(n: int) -> float:
    """The same trial as it is usually written: a new tensor from the default generator."""
    started, rng = time.perf_counter(), np.random.default_rng(1)
    x = rng.standard_normal((n, n * n))
    x /= n**0.5
    for strength, v in zip([1, 1.2], np.linalg.qr(rng.normal(size=(n, 2)))[0].T, strict=True):
        x += np.outer(strength * n**0.5 * v, np.kron(v, v))
    start = rng.normal(size=n)
    iterate(lambda u: by_kronecker(x, u), start / np.linalg.norm(start), 1e-6, 100)
    return time.perf_counter() - started


def write(path: str, n: int, k: int) -> float:
    """A spiked tensor in a file that is on the disk, as `generate` leaves it."""
    x, v = np.empty((n,) * k), np.random.default_rng(1).normal(size=n) / n**0.5
    redraw(x)
    x /= n**0.5
    rest = reduce(np.kron, [v] * (k - 1))
    for slab, weight in zip(x.reshape(n, -1), v, strict=True):
        slab += weight * rest
    with open(path, "wb") as file:
        np.save(file, x)
        file.flush()
        os.fsync(file.fileno())
    return float(x.flat[0])


def load(path: str) -> Array:
    if path.endswith(".tns"):
        lines = np.loadtxt(path)
        indices = lines[:, :-1].astype(int) - 1
        x = np.zeros((indices.max() + 1,) * indices.shape[1])
        x[tuple(indices.T)] = lines[:, -1]
        return x
    return np.asarray(np.load(path)["arr_0"] if path.endswith(".npz") else np.load(path))


def from_start(path: str, start: str) -> float:
    x = load(path)
    slabs, u = x.reshape(len(x), -1), np.load(start).astype(x.dtype)
    tolerance = 1e-5 if x.dtype == np.float32 else 1e-8
    return iterate(lambda u: by_kronecker(slabs, u), u / np.linalg.norm(u), tolerance, 1000)


def from_unfolding(path: str, rank: int) -> object:
    """The spikes, as columns: the top eigenvectors of an unfolding, iterated as a block to 1e-8."""
    x = np.load(path, mmap_mode="r")
    slabs = np.asarray(x).reshape(len(x), -1)
    u = np.linalg.eigh(slabs @ slabs.T)[1][:, -rank:]
    for _ in range(1000):
        y = by_kronecker(slabs, u)
        y /= np.linalg.norm(y, axis=0)
        residuals = np.linalg.norm(y - (y * u).sum(0) * u, axis=0)
        u = y
        if residuals.max() < 1e-8:
            break
    return u.tolist()


def tensorly(path: str, rank: int) -> float:
    from tensorly import decomposition

    if rank == 1:
        return float(decomposition.symmetric_power_iteration(load(path))[0])
    return float(decomposition.symmetric_parafac_power_iteration(load(path), rank)[0][0])


def tensorly_call(path: str) -> float:
    from tensorly.decomposition import symmetric_power_iteration

    x = load(path)
    return best_round(lambda: symmetric_power_iteration(x), 1)


def incidence(path: str) -> Any:
    """The sparse edges × nodes counts of a file with an edge of whole numbers on each line."""
    from scipy import sparse

    with open(path, "rb") as file:
        text = file.read()
    members, marks = np.fromstring(text, np.int32, sep=" "), np.frombuffer(text, np.uint8)
    ends = 1 + np.flatnonzero(marks[marks <= ord(" ")] == ord("\n"))
    starts = np.concatenate([[0], ends]).astype(np.int32)
    counts = sparse.csr_matrix((np.ones(len(members)), members, starts))
    counts.sum_duplicates()
    return counts


def spectral(path: str, groups: int) -> int:
    """With LOBPCG and the QR assignment: the defaults, ARPACK and k-means, are far slower."""
    from sklearn.cluster import spectral_clustering

    counts = incidence(path)
    cliques = (counts.T @ counts).tocsr()
    choices = {"eigen_solver": "lobpcg", "assign_labels": "cluster_qr", "random_state": 0}
    np.save("labels.npy", spectral_clustering(cliques, n_clusters=groups, **choices))
    return int(cliques.nnz)


def lda(path: str, topics: int) -> int:
    from sklearn.decomposition import LatentDirichletAllocation

    counts = incidence(path)
    # More processes cost more to start than they save on a small corpus.
    jobs = THREADS if counts.shape[0] > 5000 else 1
    model = LatentDirichletAllocation(topics, n_jobs=jobs, random_state=0)
    np.save("labels.npy", model.fit_transform(counts).argmax(1))
    return int(model.n_iter_)


def fast_ica(path: str) -> int:
    from sklearn.decomposition import FastICA

    model = FastICA(fun="cube", whiten_solver="eigh", random_state=0)
    np.save("unmixing.npy", model.fit(np.load(path)).components_)
    return int(model.n_iter_)


if __name__ == "__main__":
    if (answer := globals()[sys.argv[1]](*json.loads(sys.argv[2]))) is not None:
        print(json.dumps(answer))
