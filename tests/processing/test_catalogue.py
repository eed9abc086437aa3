import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from m3fm.processing.catalogue import (
    KINDS,
    LESIONS,
    all_names,
    built_in,
    display_name,
    entry_for,
    label_key,
    resolve,
    with_entries,
)


def test_the_catalogue_is_whole_and_no_name_means_two_things():
    for name, entry in built_in().items():
        assert entry["kind"] in KINDS and entry["names"]["en"] and entry["names"]["zh"]
        assert set(entry["implies"]) <= set(built_in())
        assert {resolve(synonym) for synonym in all_names(entry)} == {name}
    assert Counter(built_in()[name]["kind"] for name in LESIONS).keys() == {"pattern", "diagnosis"}
    assert json.loads(json.dumps(built_in())) == built_in()


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("effusion", ["Effusion", "Pleural Effusion", "pleural-effusions", "PleuralEffusion", "胸水", "胸腔積液"]),
        ("tuberculosis", ["肺结核", "肺結核", "TB", " ｔｂ "]),
        ("covid_19", ["COVID-19", "covid19", "新冠肺炎"]),
        ("opacity", ["Lung Opacity", "opacities"]),
        ("mass", ["Mass", "Masses"]),
        ("no_finding", ["No Finding", "no_findings", "Normal", "正常", "未見異常"]),
        ("abnormal", ["abnormal", "异常"]),
        (None, ["Rib Fracture", "Fracture", "Lung Lesion", "Pleural Other", "efusion", ""]),
    ],
)
def test_labels_resolve(name, labels):
    assert {resolve(label) for label in labels} == {name}


def test_a_new_label_keeps_its_spelling():
    catalogue = built_in() | dict(map(entry_for, ["Rib Fracture", "鎖骨骨折"]))
    assert [display_name(catalogue, "rib_fracture", lang) for lang in ("en", "zh")] == ["Rib Fracture"] * 2
    assert display_name(catalogue, resolve("锁骨骨折", catalogue), "zh") == "鎖骨骨折"


@given(st.text(max_size=12).filter(label_key))
def test_any_label_resolves_once_it_has_an_entry(label):
    assert resolve(label, built_in() | dict([entry_for(label)])) is not None


def test_users_entries_are_merged():
    entries = {"rib_fracture": {"names": {"en": ["rib fracture"], "zh": ["肋骨骨折"]}, "sided": True}}
    catalogue = with_entries(entries | {"effusion": {"names": {"zh": ["胸膜积液"]}, "urgent": True}})
    assert [resolve(label, catalogue) for label in ("肋骨骨折", "胸膜积液", "胸水")] == [
        "rib_fracture",
        *["effusion"] * 2,
    ]
    assert catalogue["effusion"]["urgent"] and catalogue["effusion"]["sided"] and not built_in()["effusion"]["urgent"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"names": {"en": ["TB"]}}, "already means tuberculosis"),
        ({"names": {"en": "fracture"}}, "lists by language"),
        ({"kind": "bone"}, "one of pattern"),
        ({"implies": ["shadow"]}, "no finding in the catalogue"),
        ({"side": True}, "any of the keys"),
    ],
)
def test_a_wrong_entry_is_refused(entry, cause):
    with pytest.raises(ValueError, match=cause):
        with_entries({"fracture": entry})
