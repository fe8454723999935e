"""The examples of the docstrings and of the manual, run as they are written."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from conftest import SCRIPTS

import tpca

ROOT = Path(__file__).parents[2]


def test_every_function_has_an_example_and_all_examples_hold() -> None:
    modules = [f"tpca.{module.name}" for module in pkgutil.iter_modules(tpca.__path__)]
    found = [
        test
        for name in ["tpca", *modules]
        for test in doctest.DocTestFinder().find(importlib.import_module(name))
    ]
    runner = doctest.DocTestRunner()
    for test in found:
        runner.run(test)
    assert runner.failures == 0
    with_examples = {test.name for test in found if test.examples}
    assert {f"tpca.{name}" for name in tpca.__all__ if name.islower()} <= with_examples


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/guide.md"])
def test_the_python_of_the_manual_runs(page: str) -> None:
    """In the guide, it reads what the commands before it have written."""
    shutil.copytree(ROOT / "examples", "examples")
    blocks = re.findall(
        r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
    )
    last = max(place for place, (language, _) in enumerate(blocks) if language == "python")
    names: dict[str, Any] = {}
    environment = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks[: last + 1]:
        if language == "python":
            exec(compile(code, page, "exec"), names)  # noqa: S102
        elif language == "sh" and page == "docs/guide.md" and code.startswith("tpca "):
            subprocess.run(["sh", "-ec", code], env=environment, check=True)
