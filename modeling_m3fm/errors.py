"""Errors that callers are expected to catch."""

from collections.abc import Sequence

from m3fm.processing.messages import Message

SCORES_ONLY = "this checkpoint gives scores and writes no report: use classify"
NOT_A_CHEST = Message("not a chest radiograph or chest CT", "不是胸部X线片或胸部CT")
NOT_UPRIGHT = Message(
    "the picture is turned or inverted, and could not be put right with certainty",
    "图像方向旋转或为反相，且无法确定地还原",
)
PARTIAL = Message("the picture shows only part of the chest", "图像只显示了部分胸部")
SOFT_TISSUE_WINDOW = Message(
    "the slice is not in a lung window, so the lungs cannot be read: export it in one, or as DICOM",
    "该层面不是肺窗，无法观察肺部：请以肺窗或 DICOM 格式导出",
)
MOSAIC = Message(
    "the picture holds several images: give each as a file of its own", "图片中包含多幅图像：请将每幅图像单独保存"
)
REFUSALS = ("", NOT_A_CHEST, NOT_UPRIGHT, PARTIAL, SOFT_TISSUE_WINDOW, MOSAIC)


class UnreadableImageError(ValueError):
    """Some images cannot be read safely. `rows` are their places in the batch, and `causes` say why."""

    def __init__(self, rows: Sequence[int], causes: Sequence[str] | None = None) -> None:
        self.rows, self.causes = list(rows), list(causes or [NOT_A_CHEST] * len(rows))
        super().__init__(self.rows, self.causes)

    def __str__(self) -> str:
        rows: dict[str, list[str]] = {}
        for row, cause in zip(self.rows, self.causes, strict=True):
            rows.setdefault(cause, []).append(str(row))
        return "; ".join(f"{cause}: row{'s' * (len(own) > 1)} {', '.join(own)}" for cause, own in rows.items())
