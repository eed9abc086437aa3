"""What the encoder stage learns from: masks stay on their pixels, and labels say what was painted."""

import csv
import json

import numpy as np
import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from m3fm.checkpoint import load
from m3fm.heads import OUTLINES
from m3fm.training.calibration.held_out import HeldOut
from m3fm.training.calibration.thresholds import score_that_keeps, validate
from m3fm.training.encoder.distortion import move, resized
from m3fm.training.encoder.examples import SIZE, Example, aerated_lungs
from m3fm.training.encoder.painting import erase_small_nodule, paint_slice

SEEDS = st.integers(0, 10_000)


def healthy_slice():
    pixels = resized(np.asarray(toy.chest("ct")) / 255, SIZE).clip(0, 1)
    lungs = aerated_lungs(pixels)
    return Example(pixels, "ct", {"abnormal": 0.0}, {"lung": lungs, "lesion": np.zeros_like(lungs)}, lungs=lungs)


@settings(max_examples=20)
@given(SEEDS)
def test_a_painted_lesion_is_where_its_mask_says(seed):
    example, before = healthy_slice(), healthy_slice().pixels
    paint_slice(example, np.random.default_rng(seed))
    assert {name for name, target in example.targets.items() if target} == example.regions.keys()
    change = example.pixels - before
    assert all(change[region].mean() > 0.05 for region in example.regions.values())
    assert not change[~ndimage.maximum_filter(example.lungs, 13)].round(4).any()


@settings(max_examples=20)
@given(SEEDS)
def test_masks_and_sides_move_with_the_pixels(seed):
    spot = np.zeros((SIZE, SIZE), bool)
    spot[100:130, 170:200] = True
    example = Example(spot.astype(np.float32), "cxr", {"left_lung": 1.0, "right_lung": 0.0}, regions={"nodule": spot})
    move(example, np.random.default_rng(seed))
    region = example.regions["nodule"]
    assert (region != (example.pixels > 0.5)).sum() < 0.03 * region.sum()
    assert example.targets["left_lung"] == (ndimage.center_of_mass(region)[1] > SIZE / 2) != example.targets["mirrored"]


def test_nothing_is_painted_where_no_chest_wall_gives_its_grey():
    lungs = np.ones((SIZE, SIZE), bool)
    example = Example(np.zeros((SIZE, SIZE)), "ct", {"abnormal": 0.0}, {"lung": lungs, "lesion": ~lungs})
    paint_slice(example, np.random.default_rng(0))
    assert example.is_healthy and not example.pixels.any()


def test_a_nodule_too_small_to_see_is_erased_with_its_label():
    example, nodule = healthy_slice(), np.zeros((SIZE, SIZE), bool)
    nodule[126:130, 68:72] = True
    example.pixels = np.where(nodule, 1, example.pixels)
    example.regions, example.outlines["lesion"], example.targets = {"nodule": nodule}, nodule, {"nodule": 1.0}
    erase_small_nodule(example, np.random.default_rng(0))
    assert example.is_healthy and not example.regions and example.pixels[nodule].max() < 0.2


def one_finding(logits, sick, sources):
    sick = np.array(sick, float)
    return HeldOut(np.array(logits, float), sick, sick, np.arange(len(sick)), np.array(sources))


def test_a_denial_must_be_earned_in_every_set():
    chances = np.r_[np.linspace(0.8, 0.99, 200), np.linspace(0.1, 0.5, 21)]
    finding = one_finding(chances, [1] * 221, [0] * 200 + [1] * 21)
    assert score_that_keeps(0.9, chances, finding) == pytest.approx(0.14, abs=0.021)
    assert score_that_keeps(0.9, chances[:9], finding.rows(np.arange(9))) is None


def test_a_sets_look_does_not_validate_a_finding():
    mixed = np.random.default_rng(0).normal(size=60)
    finding = one_finding(
        [*mixed, *[5] * 200, *[-5] * 200], [0, 1] * 30 + [1] * 200 + [0] * 200, [0] * 60 + [1] * 200 + [2] * 200
    )
    figures, shown = validate(finding)
    assert (figures["images"], shown) == (60, False)


def test_the_stage_learns_outlines_from_a_manifests_masks(tmp_path):
    rows = []
    for row in range(40):
        picture = toy.chest("ct", left=row % 2, seed=row)
        picture.save(tmp_path / f"{row}.png")
        Image.fromarray(np.asarray(toy.chest("ct", seed=row)) < 80).save(tmp_path / f"{row}.lung.png")
        Image.fromarray(np.asarray(picture) > 225).save(tmp_path / f"{row}.lesion.png")
        labels = {"labels": "opacity" * (row % 2), "absent": "opacity" * (1 - row % 2)}
        masks = {f"{name}_mask": f"{row}.{name}.png" for name in ("lung", "lesion")}
        rows.append({"image": f"{row}.png", "modality": "ct", "split": "val" if row < 12 else "train"} | labels | masks)
    with (tmp_path / "manifest.csv").open("w", newline="") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(rows)
    stage = {"stage": "encoder", "epochs": 22, "batch_size": 8, "learning_rate": 0.01, "backbone_learning_rate": 0.002}
    recipe = toy.write_recipe(
        tmp_path, [stage | {"painted": {}, "spoiled": 0}], findings={"ct": ["opacity"]}, denied={}
    )
    assert toy.train(recipe, tmp_path / "manifest.csv", tmp_path / "model") == 0
    assert json.loads((tmp_path / "model/training.json").read_text())["stages"][0]["validation"]["ct_mean_auc"] > 0.95

    model, processor = load(str(tmp_path / "model"))
    pixels = processor(images=[toy.chest("ct", left=True, seed=99)], return_tensors="pt").pixel_values
    lesion = model.read_images(pixels).outlines[0, OUTLINES.index("lesion")].detach().numpy() > 0
    assert np.divide(ndimage.center_of_mass(lesion), len(lesion)) == pytest.approx((0.47, 0.7), abs=0.1)
