"""The sweep of every published table: planned at full size, and run in its small mode."""

import csv
from pathlib import Path

import pytest
from etils import epath
from support import PRETRAIN, run

from scdjax.sweeps.plan import Plan

TRIALS = {
    "dsp_table1_pcd": 20,
    "dsp_table1_vl_cmu_cd": 12,
    "dsp_table2": 35,
    "dsp_table3": 6,
    "dsp_table4_from_pcd": 20,
    "dsp_table4_to_pcd": 12,
    "dsp_table5": 48,
    "dsp_figure3": 4,
    "sacd_table1": 5,
    "sacd_table2": 7,
    "sacd_table3": 5,
}


def test_every_shipped_table_is_listed():
    configs = Path(__file__).parents[2] / "configs/papers"
    assert {path.stem for kind in ("table", "figure") for path in configs.glob(f"*_{kind}*.py")} == set(TRIALS)


@pytest.mark.parametrize(
    ("name", "trials", "stages"),
    [("dsp_helps", 48, 2), ("dsp_ablations", 30, 5), ("sacd_small", 3, 2), ("sacd_quick", 6, 2)],
)
def test_our_own_sweeps_share_their_stages(name, trials, stages, tmp_path):
    plan = Plan(name, epath.Path(tmp_path), {})
    assert (len(plan.trials), len(plan.stages)) == (trials, stages)


@pytest.mark.parametrize("name", [name for name in TRIALS if "sacd" in name])
def test_published_rows_have_the_papers_loss_and_ours_stand_beside_them(name, tmp_path):
    trials = [job for job in Plan(name, epath.Path(tmp_path), {}).trials if job.config.task == "sacd"]
    losses = {(bool(job.published), job.config.loss.calibrate, job.config.loss.smoothness) for job in trials}
    assert losses == {(True, False, 0), (False, True, 0), (False, False, 1), (False, True, 1)}


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("papers")


@pytest.mark.parametrize("name", TRIALS)
def test_a_table_prints_our_figure_beside_the_published_one(name, workdir, photos, capsys):
    assert len([job for job in Plan(name, epath.Path(workdir), {}).trials if job.published]) == TRIALS[name]
    overrides = {"data.path": str(photos), "data.rotate": "false"} | (
        {"evaluate.data": str(photos)} if "4" in name else {}
    )
    if "dsp" in name:  # then the steps are those that conftest.py's runs have compiled
        overrides |= {key: str(PRETRAIN[key]) for key in ("steps", "batch_size")}
    trials = Plan(name, epath.Path(workdir), overrides, small=True).trials
    # The row of the paper's own method, whose runs the tables share.
    own = ("DSP", "DSP, 100%", "alpha 100, beta 3000", "SACD-Net", "levels (0, 0, 0, 1)")
    (index,) = (place for place, job in enumerate(trials) if job.settings["name"] in own)
    words = [f"--config.{key}={value}" for key, value in overrides.items()]
    assert run("sweep", "--config", name, "--workdir", workdir, "--small", "--trial", index, *words) == 0

    row = list(csv.DictReader((workdir / "results.csv").read_text().splitlines()))[index]
    printed = capsys.readouterr().out.splitlines()[1 + index]
    for key, value in trials[index].published.items():
        assert f"{value:.4f}" in printed and f"{float(row[key.split('.')[1] + '_mean']):.4f}" in printed
    assert trials[index].result["split"] == ("all" if "4" in name else "test")
    assert trials[index].result["left_out_trained"] == 8 * ("4" in name)  # the set that it was trained on
    assert ("mpc_mean" in row) == (name == "dsp_figure3")
    assert len(list(workdir.glob("pretrain-*"))) <= 1 and len(list(workdir.glob("sacd-*"))) <= 1
