"""What is true of a checkpoint however it was trained: its use, its limits and its terms. Every card holds this."""

import re
from collections.abc import Sequence
from typing import Any

from huggingface_hub import ModelCardData

NOTICE = "NOTICE.md"
TAGS = ("medical", "radiology", "report-generation", "not-for-clinical-use")
MODALITY_NAMES = {"cxr": ("frontal chest radiographs", "正位胸片"), "ct": ("axial lung CT", "轴位肺部 CT")}

INTRODUCTION = """# M3FM

Scores diseases on {english}. {writes}
**Every output is an unverified draft. This is not a medical device.**

本模型为{chinese}给出疾病评分。{writes_chinese}
**所有输出均为未经核实的草稿。本模型不是医疗器械。**

## Intended use / 预期用途

For research on report generation, and as a starting point for training on your own data. Do not use it to diagnose,
triage or treat anyone. A report's silence on a finding does not rule the finding out.

用于报告生成的研究，或作为在自有数据上继续训练的起点。不得用于诊断、分诊或治疗。报告未提及某一征象，并不代表可以排除该征象。

## Usage / 用法

```python
from transformers import AutoModel, AutoProcessor, pipeline

name = "{name}"
model = AutoModel.from_pretrained(name, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(name, trust_remote_code=True)
inputs = processor(images=["chest.png"], return_tensors="pt")
print(model.classify(**inputs))
{generating}
print(pipeline("report-generation", model=name, trust_remote_code=True)("chest.png"))
```

It needs `pillow` and `scipy`. DICOM also needs `pydicom`, and NIfTI `nibabel`.
After `import m3fm`, no trust flag is needed.

需要安装 `pillow` 和 `scipy`。读取 DICOM 还需要 `pydicom`，读取 NIfTI 需要 `nibabel`。
先执行 `import m3fm` 则无需 `trust_remote_code`。
"""
GENERATING = 'print(processor.batch_decode(model.generate(**inputs, lang="{}"), skip_special_tokens=True))\n'
NO_TERMS = "The publisher has stated no terms and credited no data.\n\n发布者未声明使用条款，也未注明数据来源。"
TERMS = "Checkpoints trained from this one carry these terms too.\n\n由此继续训练所得的检查点均附带以下条款。"
RESEARCH_ONLY = "**仅限非商业研究使用。**"


def provenance(config: Any) -> dict[str, str]:
    """`base_model`, `license_name` and `terms`, where known. They are in the configuration to outlast any training."""
    return getattr(config, "provenance", {})


def introduction(config: Any, name: str) -> str:
    """`name` is what the example loads."""
    english, chinese = zip(*(MODALITY_NAMES.get(kind, (kind, kind)) for kind in config.modalities), strict=True)
    languages = ", ".join(config.languages)
    return INTRODUCTION.format(
        english=" and ".join(english),
        chinese="、".join(chinese),
        writes=f"Drafts reports in: {languages}." if languages else "It writes no reports.",
        writes_chinese=f"可起草报告的语言：{languages}。" if languages else "本模型不撰写报告。",
        generating=GENERATING.format(config.languages[0]) if languages else "",
        name=name,
    )


def terms(config: Any) -> str:
    known = provenance(config)
    text = NO_TERMS
    if "terms" in known:
        summary = RESEARCH_ONLY if known["license_name"] == "research-only" else ""
        text = f"{TERMS}{summary}\n\n" + re.sub(r"^(?=#+ )", "##", known["terms"].strip(), flags=re.MULTILINE)
    return f"## Data credits and terms / 数据来源与使用条款\n\n{text}\n"


def notice(config: Any, name: str = "path/to/this/folder") -> str:
    return f"{introduction(config, name)}\n{terms(config)}"


def front_matter(config: Any, tags: Sequence[str] = TAGS, **more: Any) -> str:
    """A card's metadata block. `more` goes to `ModelCardData`."""
    known = provenance(config)
    if "terms" in known:
        more |= {"license": "other", "license_name": known["license_name"], "license_link": NOTICE}
    data = ModelCardData(
        language=config.languages or None,
        library_name="transformers",
        pipeline_tag="image-to-text",
        base_model=known.get("base_model"),
        tags=list(tags),
        **more,
    )
    return f"---\n{data.to_yaml()}\n---\n\n"
