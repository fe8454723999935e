"""The hardware, and the two rates that bound a step on it."""

import math
import os
import platform
import subprocess
from importlib.metadata import version

from .programs import Bench


def bandwidth(bench: Bench) -> float:
    """Bytes per second, from an array many times the size of any cache. Neighbours change it."""
    return float(bench.peer("bandwidth", bench.count(1_500_000_000)))


def flops(bench: Bench) -> float:
    return float(bench.peer("dgemm", bench.side(3072, 2)))


def folded_bytes(n: int, k: int, dtype: str = "f64") -> int:
    return n * math.comb(n + k - 2, k - 1) * {"f64": 8, "f32": 4}[dtype]


def describe(bench: Bench) -> str:
    listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    pairs = (line.split(":", 1) for line in listing.splitlines() if ":" in line)
    cpu = {name.strip().removesuffix(" cache"): value.strip() for name, value in pairs}
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    facts = {
        "Processor": f"{cpu['Model name']} ({platform.machine()}), {bench.threads} threads used",
        "Caches": ", ".join(f"{name} {cpu[name]}" for name in ("L2", "L3") if name in cpu),
        "Memory": f"{memory / 1e9:.0f} GB, read at {bandwidth(bench) / 1e9:.1f} GB/s",
        "Large dgemm": f"{flops(bench) / 1e9:.0f} Gflop/s",
        "Peers": f"NumPy {version('numpy')} on {bench.peer('blas')}, "
        f"TensorLy {version('tensorly')}, mpi4py {version('mpi4py')}",
        "Compiler": subprocess.check_output(["rustc", "--version"], text=True).strip(),
    }
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items())
