"""Use a published repository as someone without m3fm would, and print the results. Arguments: its name, a revision."""

import base64
import json
import runpy
import sys
from pathlib import Path

sys.modules.update(dict.fromkeys(["m3fm", "jieba", "wrapt", "pydicom", "nibabel", "highdicom"]))

import torch  # noqa: E402
from huggingface_hub import constants, snapshot_download  # noqa: E402
from transformers import AutoModel, AutoProcessor, pipeline  # noqa: E402

name, revision = sys.argv[1:]
trusted = {"trust_remote_code": True, "revision": revision}
images = ["a.png", "b.png"]


def tokens(name, **options):
    model = AutoModel.from_pretrained(name, device_map="auto", **options)
    pixel_values = AutoProcessor.from_pretrained(name, **options)(images=images, return_tensors="pt").pixel_values
    return model, model.generate(pixel_values, lang="zh").tolist()


model, ids = tokens(name, **trusted)
model.push_to_hub("org/again")
reporter = pipeline("report-generation", model=name, **trusted)
results = {
    "ids": ids,
    "records": reporter(images, batch_size=2),
    "labels": pipeline("zero-shot-image-classification", model=name, **trusted)(
        images, candidate_labels=["effusion", "肺结节"], hypothesis_template="{}", batch_size=2
    ),
    "features": pipeline("image-feature-extraction", model=name, **trusted)(images, pool=True, batch_size=2),
}

folder = snapshot_download(name, revision=revision, local_dir="endpoint")
handler = runpy.run_path(f"{folder}/handler.py")["EndpointHandler"](folder)
results["endpoint"] = handler({"inputs": [base64.b64encode(Path(image).read_bytes()).decode() for image in images]})

constants.HF_HUB_OFFLINE = True
results["offline"] = tokens(name, **trusted)[1]
results["dtype"] = str(AutoModel.from_pretrained(name, dtype=torch.bfloat16, **trusted).dtype)
print(json.dumps(results))
