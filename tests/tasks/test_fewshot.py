import shutil

import jax
import numpy as np
import pytest
from records import assert_close
from support import FEWSHOT

import scdjax
from scdjax import config
from scdjax.cache import BudgetCache
from scdjax.evaluation.scores import count, summarize
from scdjax.features.compiled import Compiled
from scdjax.features.disk_cache import DiskCache
from scdjax.features.store import FeatureStore
from scdjax.models.backbone import Backbone
from scdjax.synthetic.scenes import CAMERAS, scene
from scdjax.tasks.registry import make_task
from scdjax.training.loop import train
from scdjax.weights import downloads, model_file
from scdjax.weights.pretrained import source_model
from scdjax.weights.state import tensors

UNSEEN = [scene(seed, 64, CAMERAS["generated-still"]) for seed in range(50, 60)]


def f1(folder):
    detector = scdjax.load(folder, align=False)
    return summarize([count(detector.detect(*s[:2]).mask, s.mask) for s in UNSEEN])["f1"]


def test_dinov2_matches_transformers_at_a_ragged_size():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    x = np.random.default_rng(0).standard_normal((1, 75, 131, 3), np.float32)
    with torch.no_grad():
        theirs = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")(
            torch.from_numpy(x).permute(0, 3, 1, 2)
        )
    network = source_model(str(downloads.download("dinov2_small").parent)).network
    assert_close(Compiled(network).function(lambda n, x: n.tokens(x)[-1])(x), theirs.last_hidden_state.numpy())


def test_four_labels_teach_the_head_change(fewshot):
    assert f1(fewshot) > 0.45  # marking everything scores about 0.2


def test_the_mask_ignores_the_order_and_is_empty_for_one_image_twice(fewshot):
    detector, (before, after, *_) = scdjax.load(fewshot), UNSEEN[0]
    np.testing.assert_allclose(
        detector.detect(before, after).probability, detector.detect(after, before).probability, atol=1e-4
    )
    assert not any(detector.detect(s.after, s.after).mask.any() for s in UNSEEN)


def test_label_free_learns_with_every_mask_unreadable(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    for mask in data.glob("mask/*"):
        mask.write_bytes(b"not an image")
    train(config.load("label_free", FEWSHOT | {"data.path": data}), tmp_path / "run")
    assert f1(tmp_path / "run") > 0.4


def test_a_dsp_encoder_fits_the_same_place(photos, pretrained):
    backbone = make_task(config.load("fewshot", FEWSHOT | {"data.path": photos, "init": pretrained})).network.backbone
    ours, theirs = backbone.encoders[0], source_model(str(pretrained)).network.encoder
    np.testing.assert_array_equal(*(e.stages[2][1].layers.layers[0].conv.kernel[...] for e in (ours, theirs)))


def test_init_takes_the_backbone_and_the_head_of_an_earlier_run(photos, tmp_path):
    settings = FEWSHOT | {"data.path": photos, "model.encoder": "resnet18+resnet34", "data.size": 32}
    earlier = make_task(config.load("fewshot", settings | {"init": "random", "seed": 1})).model
    model_file.save(earlier, tmp_path / "model.safetensors")
    network = make_task(config.load("fewshot", settings | {"init": tmp_path})).network
    jax.tree.map(np.testing.assert_array_equal, tensors(network), tensors(earlier.network))
    with pytest.raises(scdjax.UserError, match=r"model\.encoder=resnet18\+resnet34"):
        make_task(config.load("fewshot", settings | {"init": tmp_path, "model.encoder": "resnet18"}))


def test_the_store_is_keyed_by_pixels_and_weights_and_keeps_to_its_budget(tmp_path, monkeypatch):
    monkeypatch.setenv("SCDJAX_CACHE", str(tmp_path))

    def store(seed, disk_gb=1.0):
        return FeatureStore(
            Backbone("resnet18", rng=np.random.default_rng(seed)), "float32", BudgetCache(0), DiskCache(disk_gb)
        )

    def files():
        return sorted(tmp_path.glob("features/*"))

    image, other = UNSEEN[0][:2]
    expected = store(0)(image)
    (file,) = files()
    reader = store(0)
    reader._encode = None
    np.testing.assert_array_equal(reader(image.copy())[2], expected[2])
    file.write_bytes(file.read_bytes()[:-9])
    np.testing.assert_array_equal(store(0)(image)[2], expected[2])
    assert not np.array_equal(store(0)(other)[2], expected[2]) and not np.array_equal(store(1)(image)[2], expected[2])
    assert len(files()) == 3
    store(2, disk_gb=2.5 * file.stat().st_size / 2**30)(image)
    assert len(files()) == 2 and not file.exists()
