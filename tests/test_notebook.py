from pathlib import Path

import pytest
from support import FINETUNE, PRETRAIN


def test_the_notebook_runs_at_a_small_size(photos, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(Path(__file__).parents[1] / "notebooks/colab_tpu.ipynb", 4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += f"\nRUNS, DATA, SETTINGS, FINETUNE = {(str(tmp_path), str(photos), PRETRAIN, FINETUNE)!r}"
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert sum("image/png" in out.get("data", ()) for cell in notebook.cells for out in cell.get("outputs", ())) == 2
    assert {path.name for path in tmp_path.glob("*.safetensors")} == {"encoder.safetensors", "drtanet.safetensors"}
