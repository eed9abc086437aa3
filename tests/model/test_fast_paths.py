"""The faster ways to run the default model give its answers."""

import copy
import json

import numpy as np
import pytest
import torch

from m3fm import fast_encoder
from m3fm.cli import main
from m3fm.inference.reporting import example_path


@pytest.fixture(scope="module")
def pixels(drafter):
    film = drafter.processor(images=[example_path()], return_tensors="pt").pixel_values
    return torch.cat([film, film.roll(5, 3), film.roll(9, 2)])


@pytest.fixture
def model(drafter, monkeypatch):
    monkeypatch.setattr(fast_encoder, "_has_bf16", lambda: True)  # elsewhere it is only slower
    return copy.deepcopy(drafter.model).cpu()


def test_bf16_stays_near_full_precision_whatever_the_batch(model, pixels, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fast_encoder, "MARGIN", 0)
        fast, alone = model.read(pixels).logits, model.read(pixels[1:2]).logits
    monkeypatch.setattr(fast_encoder, "MARGIN", 100)
    read_again = model.read(pixels).logits
    monkeypatch.setenv("M3FM_FULL_PRECISION", "1")
    full = model.read(pixels).logits
    assert torch.allclose(fast[1:2], alone, atol=1e-4) and torch.allclose(read_again, full, atol=1e-4)
    assert 1e-5 < (fast.sigmoid() - full.sigmoid()).abs().max() < 0.02


def test_a_tuned_encoder_is_not_read_through_its_old_weights(model, pixels):
    before = model.read_images(pixels[:1]).logits  # with gradients, and so in full precision
    model.read(pixels[:1])
    for weight in model.m3fm.vision_model.parameters():
        weight.data.mul_(0.9)
    with torch.no_grad():
        after = model.read_images(pixels[:1]).logits
    assert (after - before).abs().max() > 0.3
    assert torch.allclose(after, model.read_images(pixels[:1]).logits, atol=0.15)


def test_onnx_gives_the_same_scores(drafter, pixels, tmp_path, monkeypatch):
    runtime = pytest.importorskip("onnxruntime", reason="the extra `onnx` is not installed")
    assert main(["export", str(tmp_path), "--onnx"]) == 0
    guide, session = json.loads((tmp_path / "onnx.json").read_text()), runtime.InferenceSession(tmp_path / "model.onnx")
    monkeypatch.setenv("M3FM_FULL_PRECISION", "1")
    for image, scores in zip(pixels, drafter.model.classify(pixels), strict=True):
        (chances,), (modality,), (is_chest,) = session.run(
            ["probabilities", "modality", "is_chest"], {"pixel_values": image[None].numpy()}
        )
        names = guide["validated"][guide["modalities"][modality]]
        assert is_chest and names == list(scores)
        assert np.allclose([chances[guide["findings"].index(name)] for name in names], list(scores.values()), atol=1e-4)
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
