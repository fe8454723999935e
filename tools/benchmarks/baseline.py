"""Release 0.1, which today's binaries are timed against."""

import subprocess
from pathlib import Path

COMMIT = "41c4970"


def build(root: Path, target: Path) -> Path:
    """The folder of that release's `tpca`, which is built from the history the first time."""
    home = target / f"baseline-{COMMIT}"
    if not (home / "release/tpca").exists():
        source = home / "source"
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=root)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        cargo = ["cargo", "build", "--locked", "--release", "-p", "tpca", "--target-dir", str(home)]
        subprocess.run(cargo, cwd=source, check=True)
    return home / "release"
