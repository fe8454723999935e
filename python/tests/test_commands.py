"""Each function is its command: the same keywords, JSON, report and files."""

import inspect
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import agrees, command, unnumbered

import tpca

CALLS: list[tuple[str, dict[str, Any]]] = [
    (
        "fit x.npy --contrast 0,1 --contrast 2,3 --level 0.9",
        {"contrast": [(0, 1), (2, 3)], "level": 0.9},
    ),
    ("eig x.npy --starts 5 --symmetrize --trace", {"starts": 5, "symmetrize": True, "trace": True}),
    ("groups edges.txt --pair 1,24 --replicates 9", {"pair": [(1, 24)], "replicates": 9}),
    ("moments table.npy --rank auto --seed 7", {"rank": "auto", "seed": np.int64(7)}),
    (
        "simulate --n 12 --beta 12,-9 --noise symmetric",
        {"n": 12, "beta": [12, -9], "noise": "symmetric"},
    ),
    ("generate y.npy --n 5 --k 4 --noise-law t:5", {"n": 5, "k": 4, "noise_law": "t:5"}),
    (
        "study --n 100,1e9 --sweep 1:2:1 --trials 50",
        {"n": [100, 1e9], "sweep": range(1, 3), "trials": 50},
    ),
    (
        "threshold --n 1e3:1e4:x10 --init random,trace --trials 60",
        {"n": "1e3:1e4:x10", "init": ["random", "trace"], "trials": 60},
    ),
]
each_call = pytest.mark.parametrize(
    ("line", "keywords"), CALLS, ids=[c[0].split()[0] for c in CALLS]
)


def call(line: str, keywords: dict[str, Any]) -> Any:
    name, *files = line.split(" --")[0].split()
    return getattr(tpca, name)(*files, **keywords)


@each_call
@pytest.mark.usefixtures("tensor", "edges", "table")
def test_a_function_gives_the_json_and_the_report_of_its_command(
    line: str, keywords: dict[str, Any]
) -> None:
    result = call(line, keywords)
    ours, theirs = result.to_dict(), json.loads(command(f"{line} --json"))
    assert list(ours) == list(theirs)
    for varying in ("arguments", "resources", "timings"):
        del ours[varying], theirs[varying]
    assert ours == theirs
    times = re.compile(r"[\d.]+ [µm]?s\b")
    assert times.sub("", repr(result)) == times.sub("", command(line)).rstrip("\n")


@each_call
@pytest.mark.usefixtures("tensor", "edges", "table")
def test_save_writes_the_files_of_out(line: str, keywords: dict[str, Any]) -> None:
    call(line, keywords).save("saved")
    command(f"{line} --out out")
    names = json.loads(Path("out/result.json").read_text())["files"]
    assert sorted(json.loads(Path("saved/result.json").read_text())["files"]) == sorted(names)
    for name in names:
        saved, out = (unnumbered(Path(folder, name).read_bytes()) for folder in ("saved", "out"))
        assert saved == out, name


@each_call
def test_every_flag_is_a_keyword(line: str, keywords: dict[str, Any]) -> None:
    name = line.split()[0]
    flags = set(re.findall(r"^ {6}--([a-z-]+)", command(f"{name} --help"), re.MULTILINE)) - {"json"}
    parameters = inspect.signature(getattr(tpca, name)).parameters.values()
    assert {p.name.replace("_", "-") for p in parameters if p.kind == p.KEYWORD_ONLY} == flags


def test_vectors_in_memory_stand_for_their_files(tensor: Any) -> None:
    rows = np.random.default_rng(1).normal(size=(2, 16))
    np.save("rows.npy", rows)
    np.save("row.npy", rows[0])
    agrees(tpca.fit(tensor, functionals=rows), "fit x.npy --functionals rows.npy")
    agrees(tpca.eig(tensor, init=rows.tolist()), "eig x.npy --init rows.npy")
    agrees(tpca.simulate(signal=rows[0], beta=9), "simulate --signal row.npy --beta 9")
    agrees(tpca.study(signal=rows[0], trials=20), "study --signal row.npy --trials 20")


def test_out_and_a_dry_run_are_keywords_too(tensor: Any) -> None:
    assert "strengths.png" in tpca.fit(tensor, out=Path("out")).files
    assert Path("out/strengths.png").exists()
    planned = tpca.fit(tensor, dry_run=True, ranks=4)
    assert planned.plan["ranks"] == 4
    assert "Dry run for 4 ranks" in repr(planned)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_iter": -1}, "invalid value '-1' for `max_iter`"),
        ({"rank": 0}, "`rank`: give a whole number from 1"),
        ({"rank": 1.5}, "`rank`: give auto"),
        ({"shift": "yes"}, r"`shift` \[?.*auto, none"),
        ({"paper": "no"}, "`paper`: give True or False"),
        ({"contrast": [(0, 16)]}, "run from 0 to 15"),
        ({"contrast": [(0, 1, 2)]}, "give a list of pairs"),
        ({"init": np.zeros(16)}, "`init`: vector 1 of 1 is zero"),
        ({"functionals": [1, 2]}, "each of 16 finite entries"),
        ({"resume": True}, "`resume`: it needs `out`"),
        ({"array": "x"}, "`array` is for a file"),
    ],
)
def test_a_bad_keyword_is_named(tensor: Any, keywords: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        tpca.fit(tensor, **keywords)


def test_an_unknown_keyword_gets_a_hint() -> None:
    with pytest.raises(TypeError, match="'maxiter'. Did you mean 'max_iter'"):
        tpca.simulate(maxiter=3)


def test_a_file_may_be_named_like_a_flag(tensor: Any) -> None:
    np.save("--x.npy", tensor)
    agrees(tpca.fit(b"--x.npy"), "fit x.npy")
    with pytest.raises(ValueError, match="absent.npy"):
        tpca.fit("absent.npy")
