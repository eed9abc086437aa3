import copy
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForZeroShotImageClassification, LogitsProcessorList

from m3fm import M3FMConfig, M3FMForReportGeneration, M3FMModel, precision
from m3fm.checkpoint import load
from m3fm.generation.decoding import Limits, greedy, greedy_fixed_shapes
from m3fm.heads import FindingHead, Patches
from m3fm.training.growth import grow_findings
from m3fm.training.images.vision import VisionSplit

LANGS = ["en", "zh", "zh", "en", "zh", "en"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
VIT = toy.CONFIG["vision_config"]


def tiny(**changes):
    torch.manual_seed(0)
    decoder = toy.CONFIG["decoder"] | {"vocab_size": 12, "max_position_embeddings": 24}
    settings = toy.CONFIG | {"decoder": decoder, "findings": {"ct": ["nodule"], "cxr": ["effusion"]}}
    return M3FMForReportGeneration(M3FMConfig(**settings | changes)).eval()


@pytest.fixture(scope="module")
def model():
    """Its weights are large enough that rows differ, and end at different steps."""
    model = tiny()
    torch.manual_seed(1)
    for name, weight in model.decoder.named_parameters():
        if weight.ndim == 2:
            weight.data.normal_(0, {"embed_tokens.weight": 0.05, "embedding_bias.weight": 30}.get(name, 0.4))
    return model


@pytest.fixture(scope="module")
def pixels():
    return torch.randn(6, 3, 32, 32, generator=torch.Generator().manual_seed(1))


def test_the_default_config_is_the_papers_size():
    config = M3FMConfig()
    assert (config.vision_config.hidden_size, config.vision_config.num_hidden_layers, config.image_size) == (
        768,
        12,
        224,
    )
    assert (config.text_encoder_config.num_hidden_layers, config.decoder.num_hidden_layers) == (6, 3)
    assert M3FMConfig.from_preset("small").vision_config.model_type == "dinov2"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"min_new_tokens": 9}, {"max_new_tokens": 3}])
def test_cached_decoding_equals_uncached(model, pixels, options, device):
    model = copy.deepcopy(model).to(device)
    plain = model.generate(pixels, LANGS, use_cache=False, **options)
    assert torch.equal(model.generate(pixels, LANGS, **options), plain)
    assert plain[:, 0].tolist() == [model.config.lang_token_id(lang) for lang in LANGS]
    assert len({tuple(row) for row in plain[:, 1:].tolist()}) > 1


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(0, 12), st.integers(1, 23))
def test_both_greedy_loops_equal_the_general_one(model, seed, rows, least, most):
    memory = torch.randn(rows, 2, 1, 48, generator=torch.Generator().manual_seed(seed))
    least = min(least, most)
    plain = model.generate(memory=memory, use_cache=False, min_new_tokens=least, max_new_tokens=most)
    with torch.no_grad():
        for loop in (greedy, greedy_fixed_shapes):
            assert torch.equal(loop(model.decoder, plain[:, :1], memory, Limits(least, most, 1, 0)), plain)


@given(st.integers(0, 1000), st.integers(1, 4), st.integers(2, 5), st.integers(0, 12), st.integers(1, 23))
def test_beam_search_equals_the_general_loop(model, seed, rows, beams, least, most):
    memory = torch.randn(rows, 2, 1, 48, generator=torch.Generator().manual_seed(seed))
    options = {"memory": memory, "num_beams": beams, "min_new_tokens": min(least, most), "max_new_tokens": most}
    assert torch.equal(model.generate(**options), model.generate(use_cache=False, **options))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_widened_where_the_processor_lacks_it(dtype, monkeypatch):
    inputs, weight = torch.randn(2, 8, 64, generator=torch.Generator().manual_seed(0)).to(dtype)
    monkeypatch.setattr(precision, "has_half_products", lambda dtype: False)
    with torch.profiler.profile(record_shapes=True) as profile, precision.fp32_matmul_fallback(weight, 8):
        result = torch.nn.functional.linear(inputs, weight=weight)
    assert {event.input_dtypes[0] for event in profile.events() if event.name == "aten::linear"} == {"float"}
    assert torch.equal(result, (inputs.float() @ weight.float().T).to(dtype))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_holds_no_more_memory_after_many_calls(model, pixels):
    model, held = copy.deepcopy(model).cuda(), []
    for _ in range(40):
        model.generate(pixels, LANGS)
        held.append(torch.cuda.memory_reserved())
    assert held[-1] <= held[4]


@pytest.mark.parametrize("device", DEVICES)
def test_a_row_depends_on_neither_its_batch_nor_other_threads(model, pixels, device):
    model = copy.deepcopy(model).to(device)
    together = model.generate(pixels, LANGS, eos_token_id=(end := int(model.generate(pixels, LANGS)[0, 1])))
    assert len(set((together == end).int().argmax(1).tolist())) > 1
    with ThreadPoolExecutor(6) as pool:
        alone = list(pool.map(lambda row: model.generate(pixels[[row]], LANGS[row], eos_token_id=end)[0], range(6)))
    assert all(torch.equal(own, row[: len(own)]) for own, row in zip(alone, together, strict=True))


def test_general_arguments_work(model, pixels):
    only_five = LogitsProcessorList([lambda ids, scores: scores.index_fill(1, torch.tensor([5]), 1e4)])
    assert (model.generate(pixels, "zh", logits_processor=only_five, max_new_tokens=4)[:, 1:] == 5).all()
    output = model.generate(pixels, "en", max_new_tokens=2, output_scores=True, return_dict_in_generate=True)
    assert torch.equal(output.scores[0].argmax(-1), output.sequences[:, 1])
    torch.manual_seed(0)
    samples = model.generate(pixels[:1], "zh", do_sample=True, num_return_sequences=5)
    assert len({tuple(row) for row in samples.tolist()}) > 1
    assert torch.equal(model.generate(pixels, LANGS, cache_implementation="static"), model.generate(pixels, LANGS))


def test_bad_languages_are_errors(model, pixels):
    with pytest.raises(ValueError, match="'fr': this model writes en, zh"):
        model.generate(pixels, "fr")
    with pytest.raises(ValueError, match="2 languages were given for 6"):
        model.generate(pixels, ["en", "zh"])


def test_forward_gives_a_loss_and_features(model, pixels):
    ids = model.generate(pixels, LANGS)
    labels = ids.masked_fill(ids == 0, -100)
    assert model(ids, pixels, labels).loss < model(ids, pixels.roll(1, 0), labels).loss
    assert torch.allclose(model(pixel_values=pixels).pooler_output, model.m3fm(pixel_values=pixels).image_embeds)


@pytest.mark.parametrize(
    ("vision", "blocks"),
    [
        (VIT, 1),
        (VIT | {"model_type": "dinov2"}, 1),
        (VIT | {"model_type": "dinov2_with_registers"}, 2),
        (VIT | {"model_type": "clip_vision_model"}, "all"),
        ({"model_type": "timm_wrapper", "architecture": "test_resnet"}, "all"),
        ({"model_type": "timm_wrapper", "architecture": "test_vit", "model_args": {"img_size": 32}}, 1),
    ],
)
def test_any_backbone_generates_splits_and_reloads(vision, blocks, pixels, tmp_path):
    model = tiny(vision_config=vision)
    split = VisionSplit(model.m3fm, blocks)
    assert torch.allclose(split.top(split.bottom(pixels)), model.m3fm.vision_tokens(pixels), atol=1e-5)
    model.save_pretrained(tmp_path)
    again = AutoModel.from_pretrained(tmp_path)
    assert torch.allclose(again.read(pixels).logits, model.read(pixels).logits, atol=1e-6)
    assert torch.equal(again.generate(pixels, LANGS), model.generate(pixels, LANGS))
    assert isinstance(AutoModelForZeroShotImageClassification.from_pretrained(tmp_path), M3FMModel)


def test_damaged_checkpoints_are_errors(toy_checkpoint, tmp_path):
    folder = shutil.copytree(toy_checkpoint, tmp_path / "copy")
    weights = load_file(toy_checkpoint / "model.safetensors")
    save_file({k: v for k, v in weights.items() if k != "decoder.norm.weight"}, folder / "model.safetensors")
    with pytest.raises(OSError, match=r"missing, such as decoder\.norm\.weight"):
        AutoModel.from_pretrained(folder)
    (folder / "model.safetensors").write_bytes((toy_checkpoint / "model.safetensors").read_bytes()[:9000])
    with pytest.raises(ValueError, match="truncated"):
        load(str(folder))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"checkpoint_format": 3}))
    with pytest.raises(ValueError, match="upgrade m3fm"):
        AutoModel.from_pretrained(folder)


def test_new_findings_leave_the_old_as_they_were(model, pixels):
    grown = grow_findings(model, {"ct": ["nodule", "cavity"], "cxr": ["effusion", "zebra"]}).eval()
    for before, after in zip(model.classify(pixels), grown.classify(pixels), strict=True):
        assert len(after) == 2
        assert {name: after[name] for name in before} == pytest.approx(before, abs=2e-5)
    assert torch.equal(grown.generate(pixels, LANGS), model.generate(pixels, LANGS))


def test_a_lung_is_scored_from_its_own_half_alone():
    head = FindingHead(8, 16, 1, ["left_lung", "nodule", "right_lung"])
    head.layout.weight.data.zero_()
    grid = torch.randn(1, 8, 8, 8).repeat(2, 1, 1, 1)
    grid[1, :, :3] += 1  # the image's left is the patient's right
    seen = head(Patches(grid.flatten(1, 2), grid.mean((1, 2))), torch.zeros(2).long())
    assert ((seen.logits[0] - seen.logits[1]).abs() > 1e-6).tolist() == [False, True, True]
    assert seen.attention[0, 0].view(8, 8)[:, 4:].sum().item() == pytest.approx(1)
