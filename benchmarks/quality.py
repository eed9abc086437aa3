"""Measure a checkpoint on one split of the public sets: what it clears, misses, states, places and measures.

python benchmarks/quality.py DATA --split val [--model NAME]

A refused image is not cleared, and states nothing. AUCs are over the images that are read.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from public_sets import LANGS, Row, arguments, auc, drafted, read, share, show
from sklearn.metrics import balanced_accuracy_score, f1_score, precision_score, recall_score, roc_auc_score

from m3fm.data.converters.labelled import NIH_LABELS
from m3fm.decision.measurements import lesion_at, longest_diameter
from m3fm.decision.places import extent, strongest_place
from m3fm.decision.study_scores import StudyScores
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import find_studies
from m3fm.inference.zero_shot import retrieve
from m3fm.processing.io.images import read_framed

Sets = dict[str, list[Row]]
SETS = ["rsna", "shenzhen", "tbx11k", "nih", "covid_cxr", "iq_oth", "luna16", "msd_lung", "medseg_scans", "cov_ctr"]
COMMON_ON_NIH = [name for name in NIH_LABELS if name not in ("emphysema", "fibrosis", "hernia")]
COMMON_ON_CT = ("ground_glass", "nodule", "consolidation", "patchy", "subpleural", "left_lung", "right_lung")
BODY_MM = 340  # where a set gives no pixel spacing, its slices are taken to be this wide


def mask_of(path: str) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L")) > 127


def lesion_mm(row: Row) -> float:
    if row.get("diameter_mm"):
        return float(row["diameter_mm"])
    mask = mask_of(row["lesion_mask"])
    return longest_diameter(mask, BODY_MM * mask.shape[0] / mask.shape[1], BODY_MM) if mask.any() else 0


def having(rows: list[Row], label: str, present: bool = True) -> list[Row]:
    return [row for row in rows if (label in row["labels"]) == present]


def clearing(sets: Sets) -> None:
    lesions = {name: having(sets[name], "opacity") for name in ("luna16", "msd_lung", "medseg_scans")}
    large = {name: [row for row in rows if lesion_mm(row) >= 10] for name, rows in lesions.items()}
    groups = {
        "RSNA, normal": having(sets["rsna"], "abnormal", False),
        "Shenzhen, normal": having(sets["shenzhen"], "tuberculosis", False),
        "IQ-OTH, normal slices": [row for row in sets["iq_oth"] if row["diagnosis"] == "normal"],
        "COV-CTR, no lesion in the report": having(sets["cov_ctr"], "opacity", False),
        "RSNA, abnormal": having(sets["rsna"], "abnormal"),
        "RSNA, lung opacity": having(sets["rsna"], "opacity"),
        "Shenzhen, tuberculosis": having(sets["shenzhen"], "tuberculosis"),
        "TBX11K, tuberculosis": sets["tbx11k"],
        "NIH, any mined label": [row for row in sets["nih"] if row["labels"]],
        **{f"{name}, a lesion of 10 mm or more": rows for name, rows in large.items()},
        "… the three together": [row for rows in large.values() for row in rows],
        "luna16, a nodule under 10 mm": [row for row in lesions["luna16"] if lesion_mm(row) < 10],
        "IQ-OTH, slices of patients with cancer": [row for row in sets["iq_oth"] if row["diagnosis"] != "normal"],
        "COV-CTR, a lesion in the report": having(sets["cov_ctr"], "opacity"),
    }
    show("Images", "Called normal", "Review", "Abnormal or urgent", "Refused")
    for name, rows in groups.items():
        count = Counter(row["record"].get("priority") for row in rows)
        normal = share(rows, (row["record"].get("priority") == "normal" for row in rows))
        show(name, normal, count["review"], count["abnormal"] + count["urgent"], count[None])


def denials(sets: Sets) -> None:
    patterns = {"effusion": "o pleural effusion", "pneumothorax": "o pneumothorax", "cardiomegaly": "is normal|not enl"}
    cases = [("nih", name, pattern) for name, pattern in patterns.items()]
    cases += [("rsna", "opacity", "are clear"), ("cov_ctr", "effusion", "o pleural effusion")]
    for source, name, pattern in cases:
        rows = read(having(sets[source], name))
        show(
            f"{source}: {name} is there, and is denied",
            share(rows, (bool(re.search(pattern, r["record"]["reports"]["en"])) for r in rows)),
        )


def mean_auc(rows: list[Row]) -> float:
    pairs = [([name in row["labels"] for row in rows], [row["logits"][name] for row in rows]) for name in NIH_LABELS]
    return float(np.mean([roc_auc_score(truth, scores) for truth, scores in pairs if len(set(truth)) == 2]))


def scores(sets: Sets) -> None:
    tasks = [("rsna", "abnormal"), ("shenzhen", "tuberculosis"), *(("nih", name) for name in NIH_LABELS)]
    tasks += [
        ("cov_ctr", name) for name in ("opacity", "ground_glass", "consolidation", "nodule", "effusion", "covid_19")
    ]
    for source, name in tasks:
        rows = read(sets[source])
        if name in rows[0]["logits"]:
            same = {name, "mass"} if (source, name) == ("cov_ctr", "nodule") else {name}
            truth = [not same.isdisjoint(row["labels"]) for row in rows]
            show(f"AUC: {source}, {name}", auc(rows, truth, [row["logits"][name] for row in rows]))
    rows = read(sets["iq_oth"])
    show(
        "AUC: iq_oth, cancer",
        auc(rows, [r["diagnosis"] != "normal" for r in rows], [r["logits"]["opacity"] for r in rows]),
    )
    rows = read(sets["nih"])
    by_sex = (mean_auc([row for row in rows if row["sex"] == sex]) for sex in "FM")
    show("NIH mean AUC: all, women, men", *(f"{figure:.3f}" for figure in (mean_auc(rows), *by_sex)))


def statements(sets: Sets) -> None:
    def table(rows: list[Row], lang: str, names: list[str] | tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        def row_of(found: set[str]) -> list[bool]:
            return [name in found or (names is COMMON_ON_CT and name == "nodule" and "mass" in found) for name in names]

        return np.array([row_of(set(row["labels"])) for row in rows]), np.array([row_of(r["said"][lang]) for r in rows])

    for lang in LANGS:
        truth, said = table(sets["nih"], lang, COMMON_ON_NIH)
        figures = [metric(truth, said, average="micro") for metric in (precision_score, recall_score)]
        figures.append(f1_score(truth, said, average="macro"))
        show(f"NIH, {lang}: precision, recall, macro-F1", *(f"{figure:.3f}" for figure in figures))
        truth, said = table(sets["cov_ctr"], lang, COMMON_ON_CT)
        each = list(map(balanced_accuracy_score, truth.T, said.T))
        show(
            f"COV-CTR, {lang}: balanced accuracy", f"{np.mean(each):.3f}", *map("{} {:.2f}".format, COMMON_ON_CT, each)
        )
    for source, present in (("shenzhen", True), ("tbx11k", True), ("shenzhen", False), ("nih", False)):
        rows = having(sets[source], "tuberculosis", present)
        show(
            f"Tuberculosis is named: {source}, {'with' if present else 'without'} it",
            share(rows, ("tuberculosis" in row["said"]["en"] for row in rows)),
        )


def boxed_side(row: Row, label: str) -> str | None:
    sides = {"right" if box["x"] + box["width"] / 2 < 0.5 else "left" for box in row["boxes"] if box["label"] == label}
    return sides.pop() if len(sides) == 1 else None


def places(sets: Sets) -> None:
    one_sided = [row for row in sets["tbx11k"] if boxed_side(row, "tuberculosis")]
    lungs = [row["said"]["en"] & {"left_lung", "right_lung"} for row in one_sided]
    right = [own == {f"{boxed_side(row, 'tuberculosis')}_lung"} for row, own in zip(one_sided, lungs, strict=True)]
    show("One-sided tuberculosis is put on its side alone", share(one_sided, right))
    boxed = [
        (row, one)
        for row in read(sets["nih"])
        for one in row["record"]["observations"]
        if boxed_side(row, one["finding"])
    ]
    for title, names in (
        ("effusion or pneumothorax", ("effusion", "pneumothorax")),
        ("finding", NIH_LABELS[2:] + NIH_LABELS[:1]),
    ):
        cases = [(row, one) for row, one in boxed if one["finding"] in names]
        rows, sides = [row for row, _ in cases], [(one["side"], boxed_side(row, one["finding"])) for row, one in cases]
        alone, among = (share(rows, (said in (true, also) for said, true in sides)) for also in ("", "both"))
        show(f"A stated {title} has the side of NIH's box: alone, or with the other", alone, among)

    def centre_is_inside(row: Row, one: dict) -> bool:
        x, y = (one["box"][axis] + one["box"][axis + 2] / 2 for axis in (0, 1))
        own = [box for box in row["boxes"] if box["label"] == one["finding"]]
        return any(0 <= x - box["x"] <= box["width"] and 0 <= y - box["y"] <= box["height"] for box in own)

    cases = [(row, one) for row, one in boxed if one["box"] and one["side"] != "both"]
    show(
        "Its box has its centre in NIH's", share([row for row, _ in cases], (centre_is_inside(*case) for case in cases))
    )


def measurements(drafter: Drafter, sets: Sets) -> None:
    rows = [row for row in read(sets["covid_cxr"]) if row["heart_mask"] and row["lung_mask"]]
    measured = [row for row in rows if "cardiothoracic_ratio" in row["record"]["measurements"]]
    widths = [[np.ptp(extent(mask_of(row[f"{name}_mask"]), 1)) for name in ("heart", "lung")] for row in measured]
    errors = [
        row["record"]["measurements"]["cardiothoracic_ratio"] - w[0] / w[1]
        for row, w in zip(measured, widths, strict=True)
    ]
    show(
        f"Cardiothoracic ratio within 0.04, where given ({len(rows)} have masks)",
        share(measured, np.abs(errors) <= 0.04),
    )

    rows = [row for row in read(having(sets["msd_lung"], "nodule")) if lesion_mm(row) >= 10]
    rows = [row for row in rows if any(one["finding"] in ("nodule", "mass") for one in row["record"]["observations"])]
    sized = [(row, diameter) for row in rows if (diameter := outlined_diameter(drafter, row["images"][0]))]
    masks = [mask_of(row["lesion_mask"]) for row, _ in sized]
    errors = [
        diameter / longest_diameter(mask, *mask.shape) - 1 for (_, diameter), mask in zip(sized, masks, strict=True)
    ]
    title = f"A tumour's diameter within 20% of its mask's, where its edge is sure ({len(rows)} are stated)"
    show(title, share([row for row, _ in sized], np.abs(errors) <= 0.2))


def outlined_diameter(drafter: Drafter, path: str) -> float:
    """In pixels. These images have no spacing, so their records give no size."""
    inputs = drafter.processor(images=[path], return_tensors="pt")
    study = StudyScores(drafter.model.read_images(inputs.pixel_values), drafter.model.config)
    lesion, (left, top, right, bottom) = lesion_at(study, strongest_place(study, "nodule", None)), read_framed(path)[1]
    return longest_diameter(lesion.mask, bottom - top, right - left) if lesion and lesion.has_sure_edge else 0.0


def agreement(drafter: Drafter, sets: Sets) -> None:
    rows = read(row for rows in sets.values() for row in rows)
    known = {name for kind in drafter.model.config.modalities for name in drafter.model.config.scored(kind)}

    def agrees(row: Row) -> bool:
        observed = {one["finding"] for one in row["record"]["observations"]} - {"opacity"}
        return all(row["said"][lang] & known - {"opacity"} == observed for lang in LANGS)

    show("The lexicon reads both reports as naming just the observations", f"{sum(map(agrees, rows))} of {len(rows)}")
    some = rows[:: max(len(rows) // 100, 1)]
    inputs = drafter.processor(images=[row["images"][0] for row in some], return_tensors="pt")
    texts = drafter.processor.batch_decode(drafter.model.generate(**inputs, lang="zh"), skip_special_tokens=True)
    same = sum(text == row["record"]["reports"]["zh"] for text, row in zip(texts, some, strict=True))
    show("`generate` writes what the command does", f"{same} of {len(some)}")
    chests = [row for rows in sets.values() for row in rows if row["view"] != "lateral"]
    show(
        "Chest images refused",
        f"{len(chests) - len(read(chests))} of {len(chests)}",
        Counter(r["record"].get("error") for r in chests),
    )
    warnings = Counter(warning for row in rows for warning in row["record"]["warnings"])
    show("Warnings", *(f"{count}: {warning}" for warning, count in warnings.items()))


def retrieval(drafter: Drafter, rows: list[Row]) -> None:
    images = np.stack([row["embedding"] for row in rows])
    texts = {lang: drafter.embed_texts([row[f"report_{lang}"] for row in rows], lang) for lang in LANGS}
    pairs = {"image to en": (images, texts["en"]), "image to zh": (images, texts["zh"])}
    for name, (queries, gallery) in (pairs | {"zh to en": (texts["zh"], texts["en"])}).items():
        recall = (retrieve(queries, gallery, 10) == np.arange(len(rows))[:, None]).any(1).mean()
        show(f"Retrieval, {name}: recall at 10, and chance", f"{recall:.2f}", f"{10 / len(rows):.2f}")


def whole_scans(drafter: Drafter, data: Path) -> None:
    paths = [*sorted((data / "ct_scans").glob("*.nii.gz")), data / "dicom" / "ct_series"]
    for path, record in zip(paths, drafter.draft(find_studies(map(str, paths)), ["en"]), strict=True):
        show(
            path.name,
            record.get("priority"),
            " ".join(record.get("reports", {}).get("en", "").split()),
            record.get("error", ""),
        )


def main() -> None:
    args = arguments(__doc__)
    drafter = Drafter(args.model)
    sets = {name: drafted(drafter, args.data, name, args.split) for name in SETS}
    for measure in (clearing, denials, scores, statements, places):
        measure(sets)
    measurements(drafter, sets)
    agreement(drafter, sets)
    retrieval(drafter, read(sets["cov_ctr"]))
    whole_scans(drafter, args.data)


if __name__ == "__main__":
    main()
