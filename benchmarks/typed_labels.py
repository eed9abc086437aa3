"""How well do typed findings rank images? Those that the checkpoint had no label for are the zero-shot test.

python benchmarks/typed_labels.py DATA --split val [--model NAME]

The control ranks the same images by how abnormal the model finds the lungs, which needs no reading of the label.
"""

import numpy as np
from public_sets import arguments

from m3fm.data.converters.registry import convert
from m3fm.evaluation.metrics.classification import auc_interval
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files
from m3fm.inference.zero_shot import label_directions
from m3fm.processing.lexicon import State, read_findings

FEWEST_POSITIVES = 8
# By data set and finding: what a user might type, in English and Chinese.
TYPED = {
    "nih": {
        "effusion": ("pleural effusion", "胸腔积液"),
        "cardiomegaly": ("cardiomegaly", "心影增大"),
        "edema": ("edema", "肺水肿"),
        "pneumothorax": ("pneumothorax", "气胸"),
    },
    "cov_ctr": {
        "ground_glass": ("ground glass opacity", "磨玻璃影"),
        "effusion": ("pleural effusion", "胸腔积液"),
        "reticular": ("reticular shadow", "网格影"),
        "linear_opacity": ("linear shadow", "条索影"),
        "lower_lobe": ("lower lobe lesion", "下叶病灶"),
        "upper_lobe": ("upper lobe lesion", "上叶病灶"),
        "multiple": ("multiple lesions", "多发病灶"),
        "lucency": ("low-density shadow", "低密度影"),
        "mass": ("mass", "肿块"),
    },
}


def main() -> None:
    args = arguments(__doc__)
    drafter = Drafter(args.model)
    config = drafter.model.config
    for layout, typed in TYPED.items():
        if not (trained := config.findings.get("ct" if layout == "cov_ctr" else "cxr")):
            continue
        rows = [row for row in convert(layout, args.data / layout) if row["split"] == args.split]
        seen = [study for group in drafter.read(study_from_files(row["images"]) for row in rows) for study in group]
        rows, readings = zip(*((r, s.reading) for r, s in zip(rows, seen, strict=True) if s.reading), strict=True)
        embeds = np.stack([reading.embeds[0].cpu().numpy() for reading in readings])
        abnormal = [float(reading.logits[0, config.finding_names.index("opacity")]) for reading in readings]
        patients, said = [row["patient"] for row in rows], [read_findings(r.get("report_zh") or "", "zh") for r in rows]
        for name, texts in typed.items():
            truth = [name in r["labels"] or s.get(name, 0) >= State.UNCERTAIN for r, s in zip(rows, said, strict=True)]
            if sum(truth) >= FEWEST_POSITIVES:
                columns = zip(
                    (*texts, "control"), (*label_directions(drafter, texts) @ embeds.T, abnormal), strict=True
                )
                aucs = ["{} {:.2f} ({:.2f}-{:.2f})".format(k, *auc_interval(truth, v, patients)) for k, v in columns]
                kind = "labelled" if name in trained else "held out"
                print(f"{layout} {name}, {kind}, {sum(truth)} of {len(truth)}:", "; ".join(aucs))


if __name__ == "__main__":
    main()
