import subprocess
import sys

import numpy as np
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st

from m3fm import M3FMImageProcessor, M3FMProcessor
from m3fm.processing.imaging.geometry import to_square
from m3fm.training.text.vocabulary import byte_tokenizer, grow_tokenizer

REPORTS = ["A 1.5 cm nodule lies in the left lung. No effusion.", "右肺下叶有磨玻璃影，边缘模糊。"]


@pytest.fixture(scope="module")
def tokenizer():
    reports = [(str(patient), text) for patient in range(5) for text in REPORTS]
    reports += [("one patient", "Zyxwell 90210 Zyxwell.")] * 50
    return grow_tokenizer(byte_tokenizer(["en", "zh"], 4096), reports, [], 300, min_patients=5)


@given(st.text() | st.sampled_from(["[CH] and [EOS]", " two  spaces , here ", *REPORTS]))
def test_any_text_round_trips(tokenizer, text):
    ids = tokenizer(text, lang="zh").input_ids
    assert (ids[0], ids[-1]) == (3, 1)
    assert min(ids[1:-1], default=4) > 3
    assert tokenizer.decode(ids, skip_special_tokens=True) == text


def test_tokens_span_phrases_of_many_patients_only(tokenizer):
    assert len(tokenizer(REPORTS[0]).input_ids) == 4
    tokens = [tokenizer.decode([index]) for index in range(len(tokenizer))]
    assert {"磨玻璃影", " 1.5"} <= set(tokens)
    assert not [token for token in tokens if "Zy" in token or "90" in token]


def test_a_new_language_keeps_the_old_ids(tokenizer):
    grown = grow_tokenizer(tokenizer, [(str(n), "Kein Erguß.") for n in range(5)], ["de"], 50, 5)
    assert tokenizer.get_vocab().items() <= grown.get_vocab().items()
    assert grown.convert_ids_to_tokens(grown("Kein Erguß.", lang="de").input_ids)[::2] == ["[DE]", "[EOS]"]


def test_language_is_given_by_row_or_read_from_the_script(tokenizer):
    processor = M3FMProcessor(M3FMImageProcessor(), tokenizer)
    assert processor(text=REPORTS, return_tensors="pt").input_ids[:, 0].tolist() == [2, 3]
    assert processor(text=REPORTS, lang=["zh", "en"], return_tensors="np").input_ids[:, 0].tolist() == [3, 2]
    short = processor(text=["肺", "x" * 9], padding_side="left", return_tensors="pt")
    assert short.input_ids[0, 0] == tokenizer.pad_token_id and short.input_ids[0][short.attention_mask[0] > 0][0] == 3
    with pytest.raises(ValueError, match="knows en, zh"):
        processor(text=REPORTS, lang="fr")


def test_paths_pictures_arrays_and_tensors_agree(tmp_path):
    picture = toy.chest("cxr", left=True)
    picture.save(tmp_path / "a.png")
    array = np.array(picture)
    forms = [picture, tmp_path / "a.png", str(tmp_path / "a.png"), array / 255, torch.tensor(array).expand(3, -1, -1)]
    pixels = M3FMImageProcessor(32)(forms, return_tensors="pt").pixel_values
    assert pixels.shape == (5, 3, 32, 32)
    assert torch.allclose(pixels, pixels[:1], atol=1e-3)
    assert M3FMImageProcessor(32)([[picture, picture], picture]).study_sizes.tolist() == [2, 1]


@given(st.lists(st.integers(0, 40), min_size=4, max_size=4), st.sampled_from([0, 4095, 65535]))
def test_margins_change_nothing(widths, shade):
    image = np.array(toy.chest("cxr"), np.uint16) * 16
    framed = np.pad(image, np.reshape(widths, (2, 2)), constant_values=shade)
    assert np.array_equal(to_square(framed, 32), to_square(image, 32))


def test_the_corners_of_a_tall_image_are_kept():
    image = np.random.default_rng(0).uniform(0, 0.3, (400, 100))
    image[-20:, :10] = image[:20, -10:] = 1
    square = to_square(image, 64)
    assert min(square[-1, 0], square[0, -1]) > 0.9


def test_help_imports_neither_torch_nor_transformers():
    command = [sys.executable, "-X", "importtime", "-m", "m3fm.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "transformers", "numpy"}


@pytest.mark.parametrize("first", ["import m3fm.inference.drafter", "import transformers, m3fm"])
def test_the_classes_register_in_any_order_of_import(first):
    check = "from transformers import AutoConfig; AutoConfig.for_model('m3fm')"
    subprocess.run([sys.executable, "-c", f"{first}; {check}"], check=True)


def test_an_image_processor_saved_alone_loads_without_the_package(tmp_path):
    M3FMImageProcessor(image_size=32).save_pretrained(tmp_path)
    script = (
        "import sys; sys.modules['m3fm'] = None; from transformers import AutoImageProcessor\n"
        "assert AutoImageProcessor.from_pretrained(sys.argv[1], trust_remote_code=True).image_size == 32"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
