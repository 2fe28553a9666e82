"""Other programs' checkpoints are read, or refused for the true reason, and run no code."""

import argparse
import collections
import io
import pickle
import struct
import sys
import tarfile
import types
from pathlib import Path

import numpy as np
import pytest
from etils import epath

from scdjax.errors import UserError
from scdjax.weights.foreign import read_state_dict

torch = pytest.importorskip("torch")
STATE = {"conv.weight": torch.arange(12.0).reshape(3, 4).T[1:], "bn.count": torch.arange(3)}


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


class EarlyParameter:
    """As PyTorch 0.1 pickled one."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __reduce__(self):
        return torch.nn.Parameter, (), (self.tensor, None, 0, False, False)


def save_tar(content, path):
    tensors = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, torch.Tensor):
                tensors[id(value)] = value
                return str(id(value))

    Pickler(main := io.BytesIO(), 2).dump(content)
    storages = layouts = pickle.dumps(len(tensors), 2)
    for key, tensor in tensors.items():
        kind, data = tensor.type().removeprefix("torch."), bytes(tensor.untyped_storage())
        storages += pickle.dumps((key + 1, "cpu", getattr(torch, kind.replace("Tensor", "Storage"))), 2)
        storages += struct.pack("<q", len(data) // tensor.element_size()) + data
        numbers = (tensor.ndim, *tensor.shape, *tensor.stride(), tensor.storage_offset())
        layouts += pickle.dumps((key, key + 1, getattr(torch, kind)), 2) + struct.pack(f"<{len(numbers)}q", *numbers)
    members = {"pickle": main.getvalue(), "tensors": layouts, "storages": storages + pickle.dumps([], 2)}
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))


def save_stream(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)


def assert_is_state(found):
    assert found.keys() == STATE.keys()
    for key, value in STATE.items():
        np.testing.assert_array_equal(np.asarray(found[key]), value.numpy(), strict=True)


def read(path):
    return read_state_dict(epath.Path(path))


@pytest.mark.filterwarnings("ignore:TypedStorage")
def test_a_legacy_tar_file_reads_as_in_pytorch(tmp_path):
    save_tar(collections.OrderedDict(STATE | {"conv.weight": EarlyParameter(STATE["conv.weight"])}), tmp_path / "a.pth")
    assert_is_state(read(tmp_path / "a.pth"))
    assert_is_state(torch.load(tmp_path / "a.pth", weights_only=False))  # so the file is what PyTorch takes for one


def test_a_legacy_stream_with_parameters_and_shared_storage_reads_as_it_was_saved(tmp_path):
    weight = torch.nn.Parameter(STATE["conv.weight"])
    save_stream({"epoch": 3, "state_dict": STATE | {"conv.weight": weight, "row": weight.data[2]}}, tmp_path / "a.pth")
    found = read(tmp_path / "a.pth")
    np.testing.assert_array_equal(found.pop("row"), weight.data[2].numpy())
    assert_is_state(found)


@pytest.mark.parametrize("save", [torch.save, save_stream])
def test_an_mmsegmentation_checkpoint(tmp_path, monkeypatch, save):
    class HistoryBuffer:
        def mean(self):
            pass

        def __getstate__(self):
            return {"_log_history": np.ones(3), "statistics_methods": {"mean": HistoryBuffer.mean}}

    class ConfigDict(dict):
        pass

    with monkeypatch.context() as patch:
        for kind, module in ((HistoryBuffer, "logging.history_buffer"), (ConfigDict, "config.config")):
            kind.__module__, kind.__qualname__ = f"mmengine.{module}", kind.__name__
            patch.setitem(sys.modules, kind.__module__, types.SimpleNamespace(**{kind.__name__: kind}))
        patch.setitem(sys.modules, "mmengine", types.SimpleNamespace())
        HistoryBuffer.mean.__module__, HistoryBuffer.mean.__qualname__ = HistoryBuffer.__module__, "HistoryBuffer.mean"
        meta = {"palette": np.zeros((19, 3), np.uint8), "seed": np.int64(1), "cfg": ConfigDict(a=ConfigDict(b=1))}
        save({"meta": meta, "state_dict": STATE, "message_hub": {"loss": HistoryBuffer()}}, tmp_path / "a.pth")
    assert_is_state(read(tmp_path / "a.pth"))


@pytest.mark.parametrize("save", [torch.save, save_stream, save_tar])
def test_other_objects_are_named_and_never_run(tmp_path, save):
    save(STATE | {"options": argparse.Namespace()}, tmp_path / "a.pth")
    with pytest.raises(UserError, match=r"argparse\.Namespace.*could run code"):
        read(tmp_path / "a.pth")
    save(STATE | {"payload": Payload(tmp_path / "ran")}, tmp_path / "a.pth")
    with pytest.raises(UserError, match="could run code"):
        read(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("save", [torch.save, save_stream, save_tar])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.8])
def test_a_cut_file_is_damaged(tmp_path, save, share):
    save({"weight": torch.ones(20_000)}, path := tmp_path / "a.pth")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match="is damaged"):
        read(path)


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_a_newer_pickle_protocol_is_named(tmp_path):
    torch.save(STATE, tmp_path / "a.pth", pickle_protocol=4)
    with pytest.raises(UserError, match="protocol 4"):
        read(tmp_path / "a.pth")
