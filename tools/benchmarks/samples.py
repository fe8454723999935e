"""`groups` and `moments`: whole processes against scikit-learn, and whether they are right."""

import shutil
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from . import planted
from .answers import side_by_side
from .planted import LAWS, Array, interference, rand_index
from .programs import Bench
from .report import Row, faster, no_slower, verdict, within

# An adjusted Rand index this much lower, or an error this many times larger, is no worse: the two
# sides differ by as much from one draw to the next.
SAME_INDEX = 0.01
SAME_ERROR = 1.05


def as_accurate(work: str, ours: float, peer: float, met: bool) -> Row:
    return Row(work, f"{ours:.3g}", f"{peer:.3g}", goal="no worse", verdict=verdict(met))


def clustering(bench: Bench) -> Iterator[Row]:
    """`groups` against scikit-learn's spectral clustering of the sparse clique expansion"""
    for nodes, groups in [(2000, 5), (bench.count(100_000), 10)]:
        truth = planted.edges(np.random.default_rng(0), nodes, 10 * nodes, groups)
        truth.save(bench.folder / "edges.txt")
        work = f"{10 * nodes:,} edges, {nodes:,} nodes, {groups} groups"
        line = f"groups edges.txt --rank {groups} --replicates 0"
        peer = bench.peer_process("spectral", "edges.txt", groups)
        yield faster(work, bench.best(line).seconds, peer, 5)
        yield faster(
            f"{work}, with tables and pictures", bench.best(f"{line} --out o").seconds, peer, None
        )
        main = truth.memberships.argmax(1)
        ours = rand_index(main, np.load(bench.folder / "o/memberships.npy").argmax(1))
        theirs = rand_index(main, np.load(bench.folder / "labels.npy"))
        yield as_accurate(f"{work}: adjusted Rand index", ours, theirs, ours > theirs - SAME_INDEX)


def topics(bench: Bench) -> Iterator[Row]:
    """`groups` against scikit-learn's latent Dirichlet allocation"""
    for documents, words, groups in [
        (bench.count(2000), 3000, 5),
        (bench.count(15_000), 10_000, 10),
    ]:
        rng = np.random.default_rng(0)
        truth = planted.edges(rng, words, documents, groups, sizes=(50, 200), stray=0.6, tail=2)
        truth.save(bench.folder / "documents.txt")
        work = f"{documents:,} documents, {words:,} words, {groups} topics"
        line = f"groups documents.txt --rank {groups}"
        peer = bench.peer_process("lda", "documents.txt", groups)
        yield faster(work, bench.best(f"{line} --replicates 0").seconds, peer, 100)
        yield faster(f"{work}, with intervals", bench.best(line).seconds, peer, 10)
        written = bench.best(f"{line} --replicates 0 --out o").seconds
        yield faster(f"{work}, with tables and pictures", written, peer, None)
        found = np.loadtxt(bench.folder / "o/edges.csv", int, delimiter=",", skiprows=1)[:, 1]
        ours = rand_index(truth.groups, found)
        theirs = rand_index(truth.groups, np.load(bench.folder / "labels.npy"))
        yield as_accurate(f"{work}: adjusted Rand index", ours, theirs, ours > theirs - SAME_INDEX)


def unmixing(bench: Bench) -> Iterator[Row]:
    """`moments` against scikit-learn's FastICA with the cubic contrast"""
    for rows, columns in [(10_000, 8), (bench.count(1_000_000), 20)]:
        table, mixing = planted.mixture(np.random.default_rng(0), rows, [*LAWS] * (columns // 4))
        np.save(bench.folder / "table.npy", table)
        work, run = (
            f"{rows:,} rows, {columns} sources",
            bench.best("moments table.npy --replicates 0"),
        )
        yield faster(work, run.seconds, bench.peer_process("fast_ica", "table.npy"), 3)
        ours = interference(np.array([c["unmixing"] for c in run.result["components"]]), mixing)
        theirs = interference(np.load(bench.folder / "unmixing.npy"), mixing)
        met = len(run.result["components"]) == columns and ours < SAME_ERROR * theirs
        yield as_accurate(f"{work}: interference", ours, theirs, met)


def millions(bench: Bench) -> Iterator[Row]:
    """`groups` on ten million edges"""
    line, times = "groups edges.txt --replicates 0", []
    nodes = bench.count(1_000_000)
    for shape in [(nodes // 10, nodes), (nodes, 10 * nodes)]:
        planted.edges(np.random.default_rng(0), *shape, 10).save(bench.folder / "edges.txt")
        times.append(bench.best(line).seconds)
    work = f"{10 * nodes:,} edges on {nodes:,} nodes"
    yield no_slower(f"{work}, against a tenth of each", times[1], times[0], 12)
    # Replicates run a few at a time, so more of them need no more memory.
    peak = bench.peak_memory(f"groups edges.txt --replicates {max(5, 2 * bench.threads)} --out o")
    yield within(f"{work}, with intervals and tables", peak, 2e9)


def rate(work: str, hits: list[Any], low: float, high: float = 1) -> Row:
    value = float(np.mean(hits)) if hits else float("nan")
    goal = f"≥ {low:g}" if high == 1 else f"< {high:g}" if low == 0 else f"{low:g} to {high:g}"
    return Row(work, f"{value:.3f}", goal=goal, verdict=verdict(low <= value <= high))


def fit_groups(bench: Bench, seed: int, groups: int, shape: dict[str, Any]) -> tuple[Any, Any]:
    """Whether the number is right and, if so, the coverage of the memberships and of the shares."""
    rng, shape = np.random.default_rng(seed), dict(shape)
    bursts = shape.pop("bursts", None)
    truth = planted.edges(rng, groups=groups, **shape)
    if bursts:
        truth = planted.in_bursts(truth, bursts(rng, len(truth.sizes)))
    name, out = f"{seed}.txt", bench.folder / str(seed)
    truth.save(bench.folder / name)
    flags = f"--out {seed}" if groups > 1 else "--replicates 0"
    found = bench.tpca(f"groups {name} --seed {seed} {flags}").result["groups"]
    if len(found) != groups or groups == 1:
        return len(found) == groups, None
    estimate, low, high = (np.load(out / f"memberships{end}.npy") for end in ("", "_low", "_high"))
    shutil.rmtree(out)
    seen = truth.memberships[np.unique(truth.members)]
    order = (estimate.T @ (seen / seen.sum(0))).argmax(1)
    ends = np.array([[group["share"][end] for group in found] for end in ("low", "high")])
    return True, (covered(seen[:, order], low, high), covered(truth.shares[order], *ends))


def covered(truth: Array, low: Array, high: Array) -> float:
    return float(((low <= truth) & (truth <= high)).mean())


def communities(bench: Bench) -> Iterator[Row]:
    """Whether `groups` counts planted groups, and covers their memberships"""
    dense: dict[str, Any] = {"nodes": 300, "count": 6000}
    sparse: dict[str, Any] = {"nodes": 1000, "count": 1000}
    short = {"bursts": lambda rng, count: rng.geometric(1 / 3, count)}
    long = {"bursts": lambda rng, count: np.minimum(rng.zipf(2.5, count), 100)}
    shapes: dict[str, dict[str, Any]] = {
        "Mixed groups": dense | {"stray": 0.4},
        "Nearly pure groups": dense | {"stray": 0.05},
        "Power-law degrees": dense | {"tail": 1.5},
        "Topics": {"nodes": 500, "count": 1000, "sizes": (20, 60), "stray": 0.5, "tail": 2},
        "Edges logged in bursts": dense | short,
    }
    for work, shape in shapes.items():
        # 600 shares measure a coverage to about 0.01.
        trials = side_by_side(bench, 150, partial(fit_groups, groups=4, shape=shape))
        yield rate(f"{work}: the number is right", [right for right, _ in trials], 0.95)
        for place, what in enumerate(["memberships", "shares"]):
            hits = [coverage[place] for _, coverage in trials if coverage]
            yield rate(f"{work}: coverage of {what}", hits, 0.93, 0.98)
    shapes = {
        "mean degree 3": sparse,
        "mean degree 60": dense,
        "power-law degrees": {"nodes": 1000, "count": 3000, "tail": 1.5},
        "short bursts": sparse | short,
        "bursts of up to 100": sparse | long,
    }
    for work, shape in shapes.items():
        trials = side_by_side(bench, 300, partial(fit_groups, groups=1, shape=shape))
        yield rate(f"No groups, {work}: false finds", [not right for right, _ in trials], 0, 0.01)


def fit_baskets(bench: Bench, seed: int) -> tuple[bool, list[bool], list[bool]]:
    """Whether the broad groups are found, and whether each reported one is planted and covered."""
    rng, broad, name = np.random.default_rng(seed), 3, f"{seed}.txt"
    truth = planted.with_knots(rng, planted.edges(rng, 4000, 6000, broad, sizes=(2, 8), tail=2), 80)
    truth.save(bench.folder / name)
    found = bench.tpca(f"groups {name} --seed {seed}").result["groups"]
    seen, are_planted, hits = set(), [], []
    for group in found:
        main, second = truth.memberships[[int(node) for node in group["top"][:2]]].argmax(1)
        are_planted.append(main == second and main not in seen)
        hits.append(group["share"]["low"] <= truth.shares[main] <= group["share"]["high"])
        seen.add(main)
    return seen >= set(range(broad)), are_planted, hits


def baskets(bench: Bench) -> Iterator[Row]:
    """Whether `groups` tells broad groups and small knots apart in sparse data"""
    found, are_planted, hits = zip(*side_by_side(bench, 40, fit_baskets), strict=True)
    yield rate("The broad groups are all found", list(found), 0.95)
    yield rate("A reported group is a planted one", [*chain(*are_planted)], 0.99)
    yield rate("Coverage of the reported groups' shares", [*chain(*hits)], 0.93)


def fit_sources(bench: Bench, seed: int, laws: list[str], k: int) -> tuple[int, list[Any]]:
    """The number of sources found and, for each planted one, the coverage of β and of its mixing."""
    table, mixing = planted.mixture(np.random.default_rng(seed), 5000, laws, 6 - len(laws))
    path = bench.folder / f"{seed}.npy"
    np.save(path, table)
    found = bench.tpca(f"moments {path.name} --k {k} --seed {seed}").result["components"]
    path.unlink()
    hits = []
    for law, column in zip(laws, mixing, strict=True) if found else []:
        nearest = max(found, key=lambda component: abs(column @ component["unmixing"]))
        beta, ends = nearest["beta"], (np.array(nearest["mixing"][end]) for end in ("low", "high"))
        truth = column * np.sign(column @ nearest["unmixing"])
        hits.append((beta["low"] <= LAWS[law][k - 2] <= beta["high"], covered(truth, *ends)))
    return len(found), hits


def sources(bench: Bench) -> Iterator[Row]:
    """Whether `moments` counts planted sources, and covers their strengths and their mixing"""
    trials = side_by_side(bench, 400, partial(fit_sources, laws=[*LAWS], k=4))
    yield rate("Four sources and two Gaussians: four are found", [n == 4 for n, _ in trials], 0.95)
    for source, law in enumerate(LAWS):
        for place, what in enumerate(["kurtosis", "mixing"]):
            yield rate(
                f"{law}: coverage of {what}", [h[source][place] for _, h in trials if h], 0.92
            )
    for k in (3, 4):
        trials = side_by_side(bench, 400, partial(fit_sources, laws=[], k=k))
        yield rate(f"Gaussian tables, k = {k}: false finds", [n > 0 for n, _ in trials], 0, 0.01)
