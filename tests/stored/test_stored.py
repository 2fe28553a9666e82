"""What each released format version stored must open whole. tests/stored/record.py writes the fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import scdjax
from scdjax import config
from scdjax.data.sources import open_pairs
from scdjax.training.logs import read_metrics
from scdjax.training.loop import train


@pytest.fixture(params=["version1"])
def stored(request, tmp_path):
    source = Path(__file__).parent / request.param
    for archive in source.glob("*.tar.xz"):
        shutil.unpack_archive(archive, tmp_path, filter="data")
    file = tmp_path / "run/config.json"
    file.write_text(file.read_text().replace("PREPARED", str(tmp_path / "prepared")))
    return json.loads((source / "expected.json").read_text())


def test_a_prepared_set_and_a_model_give_what_they_gave(stored, tmp_path):
    pairs = open_pairs(tmp_path / "prepared")
    assert [
        [p.name, p.group, *(np.sum(np.asarray(part())) for part in (p.before, p.after, p.mask))] for p in pairs
    ] == stored["pairs"]
    result = scdjax.load(tmp_path / "model", align=False).detect(pairs[0].before(), pairs[0].after())
    np.testing.assert_allclose(result.probability[::8, ::8].ravel(), stored["probability"], rtol=1e-3, atol=1e-6)


def test_a_run_goes_on_as_it_would_have(stored, tmp_path):
    settings = stored["settings"] | {"data.path": tmp_path / "prepared", "steps": 4}
    first = read_metrics(tmp_path / "run")
    train(config.load("fewshot", settings), tmp_path / "run")
    rows = read_metrics(tmp_path / "run")
    assert rows[:2] == first  # with their timings, so these steps were not run again
    np.testing.assert_allclose([row["loss"] for row in rows], stored["losses"], rtol=1e-3)


def test_newer_formats_are_refused(stored, tmp_path):
    for name in ("run/config.json", "prepared/pairs.json"):
        (tmp_path / name).write_text(json.dumps(json.loads((tmp_path / name).read_text()) | {"format_version": 99}))
    with pytest.raises(scdjax.UserError, match="newer scdjax"):
        open_pairs(tmp_path / "prepared")
    with pytest.raises(scdjax.UserError, match="newer scdjax"):
        train(config.load("fewshot", stored["settings"]), tmp_path / "run")
