"""`scdjax check`. With no accelerator, it holds an accelerator's code on two devices against the CPU's on one."""

import json

import numpy as np
import pytest
from support import launch, run

from scdjax.training.check import run as checking
from scdjax.training.check.outcomes import Outcome, compared
from scdjax.training.check.plan import DETECTORS, TASKS, Mode


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """With no weights to be had."""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path_factory.mktemp("hub"))}
    process = launch("check", "--json", environment=offline)
    out, err = process.communicate()
    assert out, err
    return json.loads(out) | {"status": process.returncode}


@pytest.mark.parametrize("name", [*TASKS, *DETECTORS])
def test_bfloat16_and_sharded_float32_agree_with_float32_on_one_device(name, report):
    rows = {row["precision"]: row for row in report["runs"] if row["run"] == name}
    assert {precision: row["failure"] for precision, row in rows.items()} == {"bfloat16": None, "float32": None}
    rounded, exact = (rows[key]["differences"] for key in ("bfloat16", "float32"))
    key = "gradient" if name in TASKS else "probability"
    assert rounded[key] > max(1e-4, 3 * exact[key])  # or bfloat16 was never used
    assert all(row["step_seconds"] > 0 and row["peak_gib"] > 0 for row in rows.values())


def test_the_table_and_the_exit_status(report, monkeypatch, capsys):
    assert (report["ok"], report["status"]) == (True, 0)
    first, *others = report["runs"]
    faulty = report | {"ok": False, "runs": [first | {"failure": "differs in gradient"}, *others]}
    monkeypatch.setattr(checking, "check", lambda only: faulty)
    assert run("check") == 1
    out = capsys.readouterr().out
    assert "differs in gradient" in out and f"{len(others)} of {len(others) + 1} runs agree" in out
    assert "no accelerator" in out


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("factor", [2, 0, np.nan])
def test_a_gradient_summed_over_devices_or_lost_or_not_finite_fails(precision, factor):
    gradient = np.random.default_rng(0).standard_normal(100)
    found, expected = (Outcome({"loss": np.ones(()), "gradient": each * gradient}) for each in (factor, 1))
    assert compared("dsp", Mode("jit", precision), found, expected)["failure"] == "differs in gradient"


def test_a_machine_on_which_jax_does_not_start_or_an_unknown_run_gets_a_message(monkeypatch, capsys):
    monkeypatch.setenv("JAX_PLATFORMS", "nonesuch")
    assert run("check") == 1 and "nonesuch" in capsys.readouterr().err
    assert run("check", "--only", "dps") == 1 and "Choose among: dsp" in capsys.readouterr().err
