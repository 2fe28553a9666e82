"""`benchmarks/compare.py` in slices. A clock and the measurements are simulated: real ones take minutes."""

import importlib
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("compare")


def test_each_slice_goes_on_from_the_last_and_the_final_one_prints_all(compare, monkeypatch, tmp_path, capsys):
    minutes = {"matrix_product": 1, "drtanet_training": 5, "drtanet_inference": 5, "dsp_step": 20}
    clock, finished = SimpleNamespace(now=0.0), []

    def measure(matches, deadline, at_once):
        ((case, sides, rounds),) = matches
        if case.work not in minutes:
            return [{}]  # as when a side dies
        clock.now += 60 * minutes[case.work]
        if clock.now > deadline:
            raise TimeoutError
        finished.append(case.work)
        return [{side: [compare.Measured(minutes[case.work], 1.0, None)] * (1 + rounds) for side in sides}]

    monkeypatch.setattr(compare, "measure", measure)
    monkeypatch.setattr(compare, "time", SimpleNamespace(monotonic=lambda: clock.now))
    cases = ["drtanet18_training", "drtanet18_inference", "dinov2_forward", "dsp_step"]
    options = ["--against", "--results", str(tmp_path / "results.json"), "--minutes", "9"]
    monkeypatch.setattr(sys, "argv", ["compare.py", "clones", "--cases", *cases, *options])
    assert [compare.main() for _ in range(3)] == [compare.MORE_TO_DO] * 3
    capsys.readouterr()
    assert compare.main() == 0 and finished == ["matrix_product", "drtanet_training", "drtanet_inference"]
    rows = [line.split(" | ")[1] for line in capsys.readouterr().out.splitlines()[-4:]]
    assert rows == ["scdjax", "scdjax", "did not finish", "did not finish"]


def test_a_side_is_not_waited_for_beyond_the_deadline(compare):
    with pytest.raises(TimeoutError):
        compare.measure([compare.Match(compare.Case("matrix_product"), ["scdjax"], 1)], time.monotonic(), at_once=False)


def test_the_ratio_to_the_best_rival_is_the_bold_one(compare, capsys):
    def runs(seconds):
        return [compare.Measured(seconds, 1.0, None)] * 3

    compare.print_rows("case", [{"scdjax": runs(1), "tuned": runs(3)}, {"scdjax": runs(2), "compiled": runs(4)}], 1.0)
    assert [line.split(" | ")[3].split(" ")[0] for line in capsys.readouterr().out.splitlines()] == [
        "",
        "3.00x",
        "**2.00x**",
    ]
