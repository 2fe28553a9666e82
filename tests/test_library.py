"""The package as a guest in someone's process, and as something to read."""

import ast
import doctest
import inspect
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from PIL import Image
from support import FEWSHOT, run

import scdjax
from scdjax.synthetic.scenes import scene

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(scdjax, name) for name in scdjax.__all__ if name not in ("config", "IGNORE")}

GUEST = """
import ctypes, json, logging, signal, sys, warnings
import jax
from PIL import Image

def state():
    class Heap(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in "arena ordblks smblks hblks hblkhd a b c d e".split()]
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype, mapped = Heap, lambda: libc.mallinfo2().hblkhd
    start, block = mapped(), bytearray(2**27)
    return {
        "large blocks are mapped": mapped() - start >= len(block),
        "jax": {name: str(getattr(jax.config, name)) for name in ("jax_compilation_cache_dir", "jax_enable_x64",
                "jax_persistent_cache_min_compile_time_secs", "jax_default_matmul_precision")},
        "pillow": [Image.MAX_IMAGE_PIXELS, any(f[2] is Image.DecompressionBombWarning for f in warnings.filters)],
        "logging": [(g.level, len(g.handlers), len(g.filters)) for g in map(logging.getLogger, ("", "scdjax"))],
        "hooks": [str(signal.getsignal(s)) for s in (signal.SIGINT, signal.SIGTERM)] + [str(sys.unraisablehook)],
    }

first = state()
import scdjax
photos, folder, settings = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
model = scdjax.train("fewshot", folder, settings | {"data.path": photos})
scdjax.evaluate(model, photos)
scdjax.load(precision="float32").detect(f"{photos}/t0/00000000.png", f"{photos}/t1/00000000.png").mask
last = state()
scdjax.configure_process()
print(json.dumps([first, last, state()]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="asks glibc")
def test_only_configure_process_changes_the_process(photos, tmp_path):
    settings = json.dumps(FEWSHOT | {"steps": 2, "data.size": 64})
    done = subprocess.run([sys.executable, "-c", GUEST, photos, tmp_path, settings], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, last, configured = json.loads(done.stdout)
    assert first == last
    assert {key for key in first if first[key] != configured[key]} == first.keys() - {"hooks"}


def test_evaluate_returns_what_the_command_prints(fewshot, photos, capsys):
    assert run("evaluate", fewshot, "--data", photos, "--json") == 0
    assert scdjax.evaluate(fewshot, photos) == json.loads(capsys.readouterr().out)


def test_threshold_and_precision(untrained):
    pair = scene(1, 128)[:2]
    usual, strict = (
        untrained.detect(*pair),
        scdjax.load(untrained.model, threshold=0.9, precision="bfloat16").detect(*pair),
    )
    np.testing.assert_array_equal(strict.mask, strict.probability > 0.9)
    assert 0 < np.abs(strict.probability - usual.probability).mean() < 0.02 and usual.threshold == 0.5
    for options in ({"threshold": 2}, {"precision": "half"}):
        with pytest.raises(scdjax.UserError, match=next(iter(options))):
            scdjax.load(**options)


def test_a_result_prints_one_line_and_shows_its_picture(untrained):
    result = untrained.detect(*scene(1, 128)[:2])
    assert re.fullmatch(rf"Result\(128x128, {result.changed:.1%} changed, \d+% compared, \w+\)", repr(result))
    picture = np.asarray(Image.open(io.BytesIO(result._repr_png_())))
    assert picture.shape == (128, 384, 3) and (picture[:, 256:] != result.before).any(-1)[result.mask].all()


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_in_the_reference_and_its_examples_run(name):
    assert f"`{name}" in (ROOT / "docs/api.md").read_text() and inspect.getdoc(PUBLIC[name])
    names = {"scdjax": scdjax, "np": np, "jax": jax, "nnx": nnx, **vars(inspect.getmodule(PUBLIC[name]))}
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(PUBLIC[name], name, globs=names | {"__name__": "examples"}):
        runner.run(example, clear_globs=False)
    assert not runner.failures


def test_a_folder_imports_only_from_those_above_it():
    order = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert set(order) == {
        path.parent.name for path in ROOT.glob("scdjax/*/__init__.py") if not path.parent.is_symlink()
    }
    for place, folder in enumerate(order):
        for path in (ROOT / "scdjax" / folder).rglob("*.py"):
            imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
            used = {node.module.split(".")[1] for node in imports if node.module.startswith("scdjax.")}
            assert not used & set(order[place + 1 :]), path


def test_one_band_may_be_a_number_and_data_must_be_a_path(untrained):
    assert scdjax.load(untrained.model, align=False, bands=2).bands == (2,)
    with pytest.raises(scdjax.UserError, match="`data` is a NoneType"):
        scdjax.evaluate(untrained, None)


def test_training_leaves_pytorch_unimported_and_importable():
    pytest.importorskip("torch")
    script = "import sys, scdjax.training.loop; assert 'torch' not in sys.modules; import torch"
    subprocess.run([sys.executable, "-c", script], check=True)
