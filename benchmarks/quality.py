"""Measure a checkpoint on one split of the public sets: scores, stated findings, truthfulness, heat maps, retrieval.

python benchmarks/quality.py DATA --split val [--model NAME]
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from sklearn.metrics import balanced_accuracy_score

from m3fm.data.converters.registry import convert
from m3fm.evaluation.metrics.classification import auc_interval
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files
from m3fm.inference.studies.study import Study, View
from m3fm.inference.zero_shot import retrieve
from m3fm.processing import lexicon
from m3fm.processing.imaging.geometry import content_box
from m3fm.processing.io.images import read_grey

Row = dict[str, Any]
LANGS = ("en", "zh")
STATED_ON_CXR = ("effusion", "cardiomegaly", "edema", "pneumothorax")
# Ways in which another hospital's radiographs may differ. Training uses none of them.
SHIFTS = {
    "equalised": ImageOps.equalize,
    "collimated, with a marker": lambda image: marked(ImageOps.expand(image, (60, 15, 25, 70))),
    "cropped by 8% a side": lambda image: ImageOps.crop(image, image.width * 8 // 100),
    "posterised and sharpened": lambda image: ImageOps.posterize(image, 5).filter(ImageFilter.SHARPEN),
}


def stated(text: str, lang: str) -> set[str]:
    return {name for name, state in lexicon.read_findings(text, lang).items() if state >= lexicon.State.UNCERTAIN}


def read_set(drafter: Drafter, data: Path, layout: str, split: str) -> list[Row]:
    """The frontal rows that the model reads, each with its `record`, `joint` scores and `embedding`."""
    rows = [row for row in convert(layout, data / layout) if row["split"] == split]
    answers = (
        answer
        for group in drafter.read(study_from_files(row["images"]) for row in rows)
        for answer in zip(group, drafter.records(group, LANGS), drafter.records(group, (), True), strict=True)
    )
    for row, (seen, record, joint) in zip(rows, answers, strict=True):
        row |= {"record": record, "joint": joint.get("findings"), "embedding": seen.reading and seen.reading.embeds[0]}
        if row.get("report_zh"):  # the radiologists' own language
            names = set(drafter.model.config.findings["ct"]) - {"covid_19"}
            said = stated(row["report_zh"], "zh") & names
            row |= {"labels": [*row["labels"], *said], "absent": [*row["absent"], *(names - said)]}
    for lateral in (False, True):
        if own := [row for row in rows if (row["view"] == "lateral") == lateral]:
            refused = sum("error" in row["record"] for row in own)
            wrong = sum(row["record"].get("modality", row["modality"]) != row["modality"] for row in own)
            print(f"{layout}{' lateral' * lateral}: refused {refused} of {len(own)}, wrong modality {wrong}")
    return [row for row in rows if row["record"].get("modality") == row["modality"] and row["view"] != "lateral"]


def with_interval(rows: Sequence[Row], figure: Any) -> str:
    """`figure(rows)` and its 95% bootstrap interval over patients."""
    patients = np.unique([row["patient"] for row in rows], return_inverse=True)[1]
    groups, rng = [np.flatnonzero(patients == index) for index in range(patients.max() + 1)], np.random.default_rng(0)
    draws = [
        figure(np.concatenate([groups[i] for i in rng.integers(len(groups), size=len(groups))])) for _ in range(200)
    ]
    return "{:.3f} ({:.3f}-{:.3f})".format(figure(np.arange(len(rows))), *np.nanpercentile(draws, [2.5, 97.5]))


def auc(rows: Sequence[Row], truth: Sequence[bool], scores: Sequence[float]) -> str:
    figures = auc_interval(truth, scores, [row["patient"] for row in rows])
    return "{:.3f} ({:.3f}-{:.3f})".format(*figures) + f", {sum(truth)} of {len(truth)}"


def scores(layout: str, rows: list[Row]) -> None:
    columns: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {"image": [], "with report": []}
    for name in rows[0]["record"]["findings"]:
        known = [row for row in rows if name in row["labels"] + row["absent"]]
        truth = [name in row["labels"] for row in known]
        if len(set(truth)) == 2:
            alone = [row["record"]["findings"][name] for row in known]
            print(f"  {layout} {name}: AUC {auc(known, truth, alone)}")
            columns["image"].append((np.array(truth), np.array(alone)))
            columns["with report"].append((np.array(truth), np.array([row["joint"][name] for row in known])))
    for source, pairs in columns.items():
        if all(len(truth) == len(rows) for truth, _ in pairs):
            mean = with_interval(
                rows, lambda i, p=pairs: np.nanmean([auc_interval(t[i], s[i], resamples=0)[0] for t, s in p])
            )
            print(f"  {layout} mean AUC, {source}: {mean}")


def stated_accuracy(rows: list[Row], lang: str) -> str:
    said = np.array([[name in stated(row["record"]["reports"][lang], lang) for name in STATED_ON_CXR] for row in rows])
    truth = np.array([[name in row["labels"] for name in STATED_ON_CXR] for row in rows])
    return with_interval(rows, lambda i: np.mean([*map(balanced_accuracy_score, truth[i].T, said[i].T)]))


def truthfulness(rows: list[Row]) -> None:
    records = [row["record"] for row in rows]
    texts = [(text, lang, record) for record in records for lang, text in record["reports"].items()]
    checks = (lexicon.mentions_prior, lexicon.mentions_measurement, lexicon.mentions_history)
    counts = {
        "studies whose two reports and probabilities agree": sum(not record["warnings"] for record in records),
        "reports with a prior, measurement, history or XXXX": sum(
            any(check(text, lang) for check in checks) or "XXXX" in text for text, lang, _ in texts
        ),
        "reports that loop or stop short": sum(bool(re.search(r"(.{12,})\1|[^.。]$", text)) for text, _, _ in texts),
        "reports that speak of what is not assessed": sum(
            not set(lexicon.read_findings(text, lang)) <= set(record["thresholds"]) for text, lang, record in texts
        ),
    }
    for name, count in counts.items():
        print(f"{name}: {count} ({len(records)} studies)")


def mirror(drafter: Drafter, rows: list[Row]) -> None:
    sides = {"left_lung", "right_lung"}
    rows = [row for row in rows if len(sides & set(row["labels"])) == 1]
    studies = [Study("", [], lambda row=row: [View("", read_grey(row["images"][0])[:, ::-1])]) for row in rows]
    truth = [sides & set(row["labels"]) for row in rows]
    before = [sides & stated(row["record"]["reports"]["en"], "en") for row in rows]
    after = [sides & stated(r.get("reports", {}).get("en", ""), "en") for r in drafter.draft(studies, ["en"])]
    one_sided = [(b, a) for b, a in zip(before, after, strict=True) if len(b) == 1]
    print(f"mirror, of {len(rows)} one-sided slices: the true side alone is reported for", end=" ")
    print(
        sum(map(set.__eq__, truth, before)),
        "and, mirrored,",
        sum(sides - t == a for t, a in zip(truth, after, strict=True)),
    )
    print(f"  of {len(one_sided)} reported on one side, {sum(sides - b == a for b, a in one_sided)} move to the other")


def heat_maps(drafter: Drafter, rows: list[Row]) -> None:
    """The pointing game: does the map's peak lie in the radiologist's box?"""
    peaks, centres = [], []
    for row in (row for row in rows if row["boxes"]):
        grey = read_grey(row["images"][0])
        left, top, right, bottom = content_box(grey)
        (maps,) = drafter.model.heat_maps(drafter.processor(images=grey, return_tensors="pt").pixel_values)
        for box in row["boxes"]:
            heat = maps[box["label"]]
            y, x = (np.array(divmod(int(heat.argmax()), len(heat))) + 0.5) / len(heat)
            peak = (left + x * (right - left)) / grey.shape[1], (top + y * (bottom - top)) / grey.shape[0]
            for hits, (x, y) in ((peaks, peak), (centres, (0.5, 0.5))):
                hits.append(0 <= x - box["x"] <= box["width"] and 0 <= y - box["y"] <= box["height"])
    print(f"heat maps: the peak is in {np.mean(peaks):.3f} of {len(peaks)} boxes, the centre in {np.mean(centres):.3f}")


def marked(image: Image.Image) -> Image.Image:
    ImageDraw.Draw(image).text((image.width - 20, 8), "L", fill=255, font_size=18)
    return image


def tuberculosis(drafter: Drafter, sets: dict[str, list[Row]]) -> None:
    """No other hospital's cases are at hand, so these only stand in for them."""
    rows = sets["shenzhen"]
    for name, shift in SHIFTS.items():
        greys = [read_grey(shift(Image.open(row["images"][0]).convert("L"))) for row in rows]
        records = drafter.draft([Study("", [], lambda grey=grey: [View("", grey)]) for grey in greys], [])
        read = [(row, r["findings"]["tuberculosis"]) for row, r in zip(rows, records, strict=True) if "error" not in r]
        figure = auc(
            [row for row, _ in read], ["tuberculosis" in row["labels"] for row, _ in read], [p for _, p in read]
        )
        print(f"tuberculosis, {name}: AUC {figure}, refused {len(rows) - len(read)}")
    rows = [row for row in sets["nih"] if not row["labels"] or set(row["labels"]) & {"nodule", "mass", "fibrosis"}]
    figure = auc(
        rows, [bool(row["labels"]) for row in rows], [row["record"]["findings"]["tuberculosis"] for row in rows]
    )
    print(f"tuberculosis score, NIH's nodules, masses and fibrosis against its normal images: AUC {figure}")
    named = sum("tuberculosis" in stated(row["record"]["reports"]["en"], "en") for row in sets["nih"])
    print(f"tuberculosis is named in {named} of NIH's {len(sets['nih'])} reports")


def retrieval(drafter: Drafter, rows: list[Row]) -> None:
    images = torch.stack([row["embedding"] for row in rows]).cpu().numpy()
    texts = {lang: drafter.embed_texts([row[f"report_{lang}"] for row in rows], lang) for lang in LANGS}
    pairs = {"image to en": (images, texts["en"]), "image to zh": (images, texts["zh"])}
    for name, (queries, gallery) in (pairs | {"zh to en": (texts["zh"], texts["en"])}).items():
        recall = (retrieve(queries, gallery, 10) == np.arange(len(rows))[:, None]).any(1).mean()
        print(f"retrieval, {name}: recall at 10 {recall:.3f}, chance {10 / len(rows):.3f}")


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    parser.add_argument("--model")
    return parser.parse_args()


def main() -> None:
    args = arguments(__doc__)
    drafter = Drafter(args.model)
    sets = {
        name: read_set(drafter, args.data, name, args.split) for name in ("cov_ctr", "nih", "shenzhen", "covid_cxr")
    }
    for layout, rows in sets.items():
        scores(layout, rows)
    for lang in LANGS:
        print(f"nih, balanced accuracy of {', '.join(STATED_ON_CXR)} in {lang}: {stated_accuracy(sets['nih'], lang)}")
    truthfulness([row for rows in sets.values() for row in rows])
    mirror(drafter, sets["cov_ctr"])
    heat_maps(drafter, sets["nih"])
    retrieval(drafter, sets["cov_ctr"])
    tuberculosis(drafter, sets)


if __name__ == "__main__":
    main()
