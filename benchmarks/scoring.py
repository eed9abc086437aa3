"""Time `m3fm evaluate` against pycocoevalcap on synthetic reports, in CPU seconds.

    python benchmarks/scoring.py [--lang zh] [--reports 10000] [--coco-resamples 10]

Ours is the whole command but for METEOR: imports, reading, cutting words, every figure, the shuffled control and
1,000 resamples. pycocoevalcap is handed the words ready cut, and gives BLEU, ROUGE-L and CIDEr alone.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from m3fm.evaluation.metrics.words import words

# Three lesions a report, each with its own size, so that most sentences are new and a cache gains little.
GRAMMAR = {
    "en": {
        "form": "{look} {lesion} of {size} mm {verb} in the {side} {lobe} lobe. ",
        "look": ["A patchy", "A dense", "A faint", "An ill-defined", "A rounded", "A subpleural"],
        "lesion": ["nodule", "mass", "consolidation", "ground glass opacity", "cavity", "linear opacity"],
        "verb": ["lies", "is seen", "is suspected", "is present"],
        "side": ["left", "right"],
        "lobe": ["upper", "middle", "lower"],
        "stock": ["No pleural effusion is seen. ", "The heart is of normal size. ", "The main airways are open. "],
    },
    "zh": {
        "form": "{side}肺{lobe}叶{verb}约{size}毫米的{look}{lesion}。",
        "look": ["斑片状", "致密", "浅淡", "边缘模糊的", "类圆形", "胸膜下"],
        "lesion": ["结节", "肿块", "实变影", "磨玻璃影", "空洞", "条索影"],
        "verb": ["见", "可见", "可疑", "显示"],
        "side": ["左", "右"],
        "lobe": ["上", "中", "下"],
        "stock": ["两侧均未见胸腔积液。", "心脏大小在正常范围。", "大气道保持通畅。"],
    },
}


def report(lang: str, rng: random.Random) -> str:
    grammar = GRAMMAR[lang]
    parts = ({name: rng.choice(options) for name, options in grammar.items()} for _ in range(3))
    lesions = [str(grammar["form"]).format(size=rng.randint(2, 60), **part) for part in parts]
    return "".join([*lesions, *rng.sample(grammar["stock"], 3)])


def time_ours(predictions: list[str], references: list[str], lang: str) -> tuple[float, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "import sys, m3fm.cli; sys.exit(m3fm.cli.main())", "evaluate"]
        for name, texts in (("predictions", predictions), ("references", references)):
            records = ({"input": f"{i}.png", "reports": {lang: text}} for i, text in enumerate(texts))
            Path(folder, name).write_text("\n".join(map(json.dumps, records)))
            command += [f"--{name}", str(Path(folder, name))]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.check_output([*command, "--meteor", "none", "--json"])
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds, [json.loads(output)[lang][name] for name in ("bleu4", "rouge_l", "cider")]


def time_coco(pairs: list[tuple[str, str]]) -> tuple[float, list[float]]:
    got, want = ({i: [pair[side]] for i, pair in enumerate(pairs)} for side in (0, 1))
    start = time.process_time()
    scores = [Bleu(4).compute_score(want, got, verbose=0)[0][3]]
    scores += [scorer.compute_score(want, got)[0] for scorer in (Rouge(), Cider())]
    return time.process_time() - start, [100 * score for score in scores]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lang", choices=list(GRAMMAR), default="en")
    parser.add_argument("--reports", type=int, default=10_000)
    parser.add_argument("--coco-resamples", type=int, default=10)
    args = parser.parse_args()
    rng = random.Random(0)
    predictions, references = ([report(args.lang, rng) for _ in range(args.reports)] for _ in range(2))
    seconds, ours = time_ours(predictions, references, args.lang)
    print(f"m3fm evaluate, 1,000 resamples: {seconds:.1f} s", flush=True)
    cut = [[" ".join(words(text, args.lang)) for text in texts] for texts in (predictions, references)]
    pairs = list(zip(*cut, strict=True))
    print(f"words a report: {sum(len(true.split()) for _, true in pairs) / len(pairs):.0f}")
    seconds, theirs = time_coco(pairs)
    print(f"pycocoevalcap, one pass: {seconds:.1f} s", flush=True)
    print(f"largest difference in a score: {max(abs(a - b) for a, b in zip(ours, theirs, strict=True)):.1e}")
    seconds += sum(time_coco(rng.choices(pairs, k=len(pairs)))[0] for _ in range(args.coco_resamples))
    print(f"pycocoevalcap, one pass and {args.coco_resamples} resamples: {seconds:.1f} s")


if __name__ == "__main__":
    main()
