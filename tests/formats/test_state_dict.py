"""Modules, state dicts, and the way through ONNX."""

import pickle
import sys

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import sdn_exact as sx
from sdn_exact.pytorch.importing import from_torch


def mlp():
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 6), nn.LeakyReLU(0.25), nn.Linear(6, 3))


@pytest.mark.parametrize("name", ["state.pt", "checkpoint.pth", "state.safetensors"])
def test_a_state_dict_needs_its_activations(name, tmp_path):
    module, path = nn.Sequential(*[nn.Identity()] * 8, *mlp()), tmp_path / name  # layer 10 sorts before layer 8
    state = module.state_dict()
    if name.endswith("safetensors"):
        save_file(state, path)
    else:
        torch.save(state if name == "state.pt" else {"epoch": 3, "model_state_dict": state}, path)
    assert sx.load(path, activations="ReLU, leaky_relu:0.25").hash == from_torch(module).hash
    for activations, message in ((None, "--activations"), ("tanh", "unknown"), ("relu,relu,relu", "2 hidden layers")):
        with pytest.raises(sx.OptionError, match=message):
            sx.load(path, activations=activations)


def test_a_state_dict_of_unknown_order_or_other_layers_is_refused(tmp_path):
    save_file({f"{name}.weight": torch.randn(3, 3) for name in ("first", "last")}, tmp_path / "m.safetensors")
    with pytest.raises(sx.ModelError, match="order"):
        sx.load(tmp_path / "m.safetensors", activations="relu")
    with pytest.raises(sx.ModelError, match="from_torch"):
        from_torch(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)).state_dict(), activations="relu")


def test_a_pickle_is_refused_and_its_code_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save(mlp(), tmp_path / "whole.pt")
    (tmp_path / "code.pkl").write_bytes(pickle.dumps(Touch()))
    for name in ("whole.pt", "code.pkl"):
        with pytest.raises(sx.ModelError, match=r"weights_only=False\)\n.*from_torch"):
            sx.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_bfloat16_safetensors_are_read_exactly(tmp_path):
    state = mlp().to(torch.bfloat16).state_dict()
    state["0.bias"] = state["0.bias"].float()
    save_file(state, tmp_path / "m.safetensors")
    network, expected = sx.load(tmp_path / "m.safetensors", activations="relu"), from_torch(state, activations="relu")
    assert (network.hash, network.dtype, network.caveats) == (expected.hash, "float32", expected.caveats)
    assert "runs in bfloat16" in network.caveats[-1]


def test_float8_safetensors_are_refused_by_their_type(tmp_path):
    save_file({"0.weight": torch.ones(2, 2).to(torch.float8_e4m3fn)}, tmp_path / "m.safetensors")
    with pytest.raises(sx.ModelError, match="F8_E4M3"):
        sx.load(tmp_path / "m.safetensors")


def test_a_checkpoint_without_torch_names_the_extra(tmp_path, monkeypatch):
    torch.save(mlp().state_dict(), tmp_path / "m.pt")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(sx.MissingExtra, match=r"\[torch\]"):
        sx.load(tmp_path / "m.pt", activations="relu")
