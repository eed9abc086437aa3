"""The reasons for a priority, and the warnings that come from the pixels."""

from ..observations import Observation
from ..processing.catalogue import Catalogue, display_name
from ..processing.messages import Message

SMALLEST_NODULE_MM = 10

CLEARED = Message(
    "It scores lower than nearly all abnormal studies that the model was checked on.",
    "其评分低于模型验证时几乎所有的异常检查。",
)
NOT_CLEARED = Message(
    "No finding is stated, but the scores are too high to call the study normal.",
    "未报告任何征象，但评分不足以判为正常。",
)
NOT_WHOLE = Message(
    "No finding is stated, but part of the study could not be read.", "未报告任何征象，但部分图像无法读取。"
)
EXTENSIVE_DISEASE = Message("Half of the lungs or more are involved.", "肺受累范围达一半或以上。")

SMALL_NODULES = Message(
    f"The model does not reliably see nodules under {SMALLEST_NODULE_MM} mm.",
    f"模型不能可靠地发现小于 {SMALLEST_NODULE_MM} mm 的结节。",
)
SERIES_NOT_VALIDATED = Message(
    "Volumes are not validated on whole scans: the model was trained on single slices.",
    "模型仅用单个层面训练，未在完整扫描上验证。",
)
TURNED = Message("The picture was turned, and was put upright before reading.", "图像方向有旋转，已摆正后再读取。")
INVERTED = Message("The picture was a negative, and was inverted before reading.", "图像为反相，已还原后再读取。")
MIRRORED = Message("The picture looks mirrored, so no side is given.", "图像疑似左右翻转，因此不报告侧别。")
MIRRORED_BUT_TAGGED = Message(
    "The picture looks mirrored, or the heart lies on the right. Sides follow the tags: check them.",
    "图像疑似左右翻转，或为右位心。侧别依据图像标签，请核对。",
)
CHILD = Message(
    "The patient looks like a child, for whom the model is not validated.", "患者疑似儿童，模型未在儿童中验证。"
)


def listed(observations: list[Observation], catalogue: Catalogue) -> Message:
    """The observations' findings, each once."""
    findings = dict.fromkeys((one.finding, one.certainty == "possible") for one in observations)
    english = ", ".join("possible " * hedged + display_name(catalogue, name, "en") for name, hedged in findings)
    chinese = "、".join("可疑" * hedged + display_name(catalogue, name, "zh") for name, hedged in findings)
    return Message(f"{english[0].upper()}{english[1:]}.", f"{chinese}。")
