"""The oracle of these tests is the `tpca` command that the wheel installs, run on files."""

import json
import re
import subprocess
import sysconfig
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import tpca

SCRIPTS = Path(sysconfig.get_path("scripts"))


def command(line: str) -> str:
    return subprocess.check_output([SCRIPTS / "tpca", *line.split()], text=True)


def unnumbered(picture: bytes | str) -> bytes:
    """A file without the numbers that the process has given the clipping paths of an SVG."""
    return re.sub(rb"clip-\d+", b"", picture.encode() if isinstance(picture, str) else picture)


def findings(result: dict[str, Any]) -> dict[str, Any]:
    """A JSON object without what describes the run."""
    of_the_run = {"arguments", "resources", "timings", "settings"}
    return {name: value for name, value in result.items() if name not in of_the_run}


def agrees(result: tpca.Result, line: str) -> None:
    """Asserts that the command finds the same, to the last bit."""
    assert findings(result.to_dict()) == findings(json.loads(command(f"{line} --json")))


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def tensor() -> NDArray[Any]:
    """Two spikes in noise, which x.npy holds too."""
    return np.array(tpca.generate("x.npy", n=16, beta=[14, 9]))


@pytest.fixture
def edges() -> list[list[int]]:
    """Two groups of twelve nodes, which edges.txt holds too."""
    rng = np.random.default_rng(1)
    triples = [edge for first in (1, 13) for edge in combinations(range(first, first + 12), 3)]
    rows = [list(edge) for edge in triples if rng.random() < 0.8] + [[1, 2, 3, 24], [5, 20]]
    Path("edges.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return rows


@pytest.fixture
def table() -> NDArray[Any]:
    """Two sources in three columns, which table.npy holds too."""
    rng = np.random.default_rng(1)
    sources = [rng.laplace(size=3000), rng.uniform(-2, 2, 3000), rng.normal(size=3000)]
    cells = np.ascontiguousarray(np.transpose(sources) @ rng.normal(size=(3, 3)))
    np.save("table.npy", cells)
    return cells
