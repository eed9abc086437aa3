"""For the tests of the service and the page: a stand-in drafter, whose records follow from an image's height."""

import io
import time
from types import SimpleNamespace

import httpx
import numpy as np
from containers import ct_phantom, make_dicom, radiograph_phantom
from PIL import Image
from pydicom.uid import generate_uid

from m3fm.processing.messages import Message

LOOPBACK = "127.0.0.1"
KINDS = ("normal", "abnormal", "urgent", "refused", "crash")
SIDE = 96
PATIENT = "Zhang^Wei=张^伟"
BOX = [0.2, 0.3, 0.1, 0.15]
HEART, CHEST = [0.4, 0.5, 0.3, 0.25], [0.1, 0.1, 0.8, 0.7]
SENTENCES = {
    "nodule": {"en": "A nodule lies in the right lung.", "zh": "右肺见结节。"},
    "pneumothorax": {"en": "There is a pneumothorax on the right.", "zh": "右侧气胸。"},
    None: {"en": "No pleural effusion.", "zh": "未见胸腔积液。"},
}


class StandInDrafter:
    name, languages = "stand-in", ("en", "zh")
    model = SimpleNamespace(config=SimpleNamespace(catalogue=None))

    def as_read(self, study):
        return study

    def draft(self, studies, langs):
        for study in studies:
            try:
                yield self.record(study, list(study.load()), langs)
            except ValueError as error:
                yield {"input": study.input, "error": error.args[0]}

    def record(self, study, views, langs):
        kind = "abnormal" if study.is_volume else KINDS[SIDE - len(views[0].picture)]
        if kind == "refused":
            raise ValueError(Message("not a chest", "不是胸部影像"))
        if kind == "crash":
            raise RuntimeError(f"cannot draft {PATIENT}")
        view = views[len(views) // 3]
        found = {"normal": [], "abnormal": ["nodule"], "urgent": ["pneumothorax", "nodule"]}[kind]
        place = {"certainty": "present", "side": "right", "zone": "upper", "size_mm": 14, "file": view.file}
        boxes = {"nodule": BOX, "pneumothorax": [0.15, 0.1, 0.2, 0.1]}
        sentences = {
            lang: [
                {"text": SENTENCES[name][lang], "observation": found.index(name) if name else None}
                for name in [*found, None]
            ]
            for lang in langs
        }
        return {
            "input": study.input,
            "status": "unverified_draft",
            "modality": "ct" if study.is_volume else "cxr",
            "priority": kind,
            "priority_reason": Message("The stand-in says so.", "由替身模型判定。"),
            "reports": {lang: (" " * (lang == "en")).join(s["text"] for s in sentences[lang]) for lang in langs},
            "sentences": sentences,
            "observations": [{"finding": name, "view": view.name, "box": boxes[name], **place} for name in found],
            "measurements": {} if study.is_volume else {"cardiothoracic_ratio": 0.375},
            "landmarks": {} if study.is_volume else {"view": view.name, "heart": HEART, "chest": CHEST},
            "findings": {
                name: 0.9 if name in found else 0.1
                for name in ("nodule", "pneumothorax", "effusion", "covid_19", "abnormal")
            },
            "thresholds": {"nodule": 0.5, "pneumothorax": 0.5},
            "names": {},
            "not_assessed": ["covid_19", "lymph_nodes"],
            "files": study.files,
            "key_slices": [view.name] * study.is_volume,
            "model": self.name,
            "warnings": [*study.warnings, Message(f"Read {view.name}.", f"已读取 {view.name}。")],
        }


def pixels(kind, variant=0):
    grey = radiograph_phantom(SIDE)[KINDS.index(kind) :].copy()
    grey[0, 0] = variant
    return grey


def png(kind, variant=0):
    Image.fromarray(pixels(kind, variant)).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def radiograph(kind="abnormal", study="1.2.3", variant=0, **tags):
    tags = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": PATIENT, "AccessionNumber": f"A{study}"} | tags
    return make_dicom(pixels(kind, variant), StudyInstanceUID=study, SeriesInstanceUID=f"{study}.1", **tags)


def ct_series(count=6, study="1.2.9"):
    """From the head down. The first slice shows no lung."""
    return [
        make_dicom(
            ct_phantom(96, seed=number) if number else np.maximum(ct_phantom(96, lungs=0), 0),
            "CT",
            StudyInstanceUID=study,
            SeriesInstanceUID=f"{study}.1",
            SOPInstanceUID=generate_uid(entropy_srcs=[study, str(number)]),
            ImagePositionPatient=[0, 0, -5 * number],
            RescaleSlope=1,
            RescaleIntercept=0,
        )
        for number in range(count)
    ]


def as_bytes(dataset):
    dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def eventually(condition, seconds=30):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return result


class Client(httpx.Client):
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=f"{url}api/", headers=headers, timeout=60, trust_env=False, verify=False)

    def upload(self, files, complete=True):
        named = files.items() if isinstance(files, dict) else files
        return self.post("studies", params={"complete": complete}, files=[("files", file) for file in named])

    def drafted(self, count):
        """The details of all studies, in the list's order, once there are `count` and none is queued."""

        def listed():
            listing = self.get("studies").json()
            return listing["counts"]["all"] == count and not listing["counts"]["queued"] and listing["studies"]

        return [self.get(f"studies/{study['id']}").json() for study in eventually(listed)]

    def edit(self, study, **change):
        version = self.get(f"studies/{study['id']}").json()["version"]
        return self.patch(f"studies/{study['id']}", json={"version": version, **change}).raise_for_status().json()
