"""Which of a table's columns are a manifest's: by their usual names in English and Chinese, or as the user says."""

import re
from collections.abc import Mapping
from functools import lru_cache

from ...processing.catalogue import NO_FINDING, label_key, look_up
from .tables import snake_case

VERSION_COLUMN = "manifest_version"
IGNORE = "ignore"
# `report_id` and `report_no` number the reports; Indonesian and Norwegian are `ind` and `nor`.
REPORT_COLUMN = re.compile(r"report_(?!(?:id|no|nr|num|uid|url|txt)$)[a-z]{2,3}")
MASK_COLUMN = re.compile(r"(?!(?:has|is|with|use)_)\w+_mask")
NO_LANGUAGE = frozenset({"report", "reports", "report_text"})
RESERVED = frozenset({"row", "typed_labels"})

# Our name for a column, and its other names. Where a table has several of them, the first is read.
ALIASES = {
    "images": "image image_path image_paths image_file file_name file_names filename path file image_name img img_path"
    " file_path dicom_path 图像路径 影像路径 图片路径 文件路径 图像文件 图像文件名 图像名称 图像 图片 文件名 路径",
    "labels": "label finding_labels 标签 疾病标签 诊断标签 标注",
    "absent": "阴性标签",
    "patient": "patient_id subject_id mrn medical_record_number patient_number patient_no patient_mrn pid"
    " 患者id 病人id 患者编号 病人编号 患者号 病人号 病历号 病案号 住院号 门诊号",
    "split": "set subset partition data_split 数据集 数据划分 数据集划分 划分 集合",
    "modality": "模态 设备类型 检查类型",
    "view": "view_position 体位 投照体位",
    "projection": "ap_pa",
    "sex": "gender patient_sex patient_gender 性别",
    "age": "patient_age 年龄",
    "boxes": "",
    VERSION_COLUMN: "",
    "report_en": "report_english english_report 英文报告",
    "report_zh": "report_chinese report_ch report_cn report_zh_cn chinese_report"
    " 中文报告 报告 报告内容 影像报告 诊断报告",
    "findings_en": "findings",
    "impression_en": "impression impressions conclusion",
    "findings_zh": "影像所见 检查所见 影像表现 影像学表现 影像描述 所见",
    "impression_zh": "诊断意见 影像诊断 影像学诊断 检查结论 诊断结论 诊断印象 检查印象 印象 结论",
}
SECTIONS = {lang: (f"findings_{lang}", f"impression_{lang}") for lang in ("en", "zh")}
WANTED = (
    "a column of images (image, 图像路径) or of reports (report_en, report_zh, findings with impression, 影像所见), "
    "and any of labels (标签), patient (MRN, 患者ID) and split (set). "
    'Name other headers with --columns, as in --columns "Scan file=image,Who=patient"'
)


def _bare(name: str) -> str:
    return label_key(name).replace("_", "")


_USUAL = {_bare(alias): name for name, aliases in ALIASES.items() for alias in (name, *aliases.split())}


def _target(name: str) -> str | None:
    """The column of ours that the user means by `name`."""
    is_ours = name == IGNORE or REPORT_COLUMN.fullmatch(name) or MASK_COLUMN.fullmatch(name)
    return _USUAL.get(_bare(name), name if is_ours else None)


class Columns:
    """
    Args:
        chosen: The user's headers, each with our name for it or `ignore`. A pair may be written either way round.
        spellings: The catalogue's, by which a mask's finding is named.
    """

    def __init__(self, chosen: Mapping[str, str], spellings: dict[str, str]) -> None:
        self._chosen = [(snake_case(str(theirs)), snake_case(str(ours))) for theirs, ours in chosen.items()]
        self._spellings = spellings
        self.names = lru_cache(maxsize=256)(self._names)

    def knows(self, name: str) -> bool:
        """Whether a cell with this text can be a header."""
        is_usual = _bare(name) in _USUAL or name in NO_LANGUAGE or bool(REPORT_COLUMN.fullmatch(name))
        return is_usual or any(name in pair for pair in self._chosen)

    def _names(self, header: tuple[str, ...]) -> tuple[str | None, ...]:
        """Our name for each column, or None for one that is ignored. `report_*` is then always a language."""
        renamed = self._users_names(header)
        for name, aliases in ALIASES.items():
            free = {_bare(theirs): theirs for theirs in reversed(header) if theirs not in renamed}
            found = next((free[_bare(alias)] for alias in (name, *aliases.split()) if _bare(alias) in free), None)
            if found and name not in renamed.values():
                renamed[found] = name
        self._keep_only_sections_of_a_report(renamed, header)
        ours = [renamed.get(name) or self._other_name(name, set(renamed.values())) for name in header]
        read = [name for name in ours if name != IGNORE]
        if not any(map(holds_a_report, read)) and (bare := NO_LANGUAGE.intersection(read)):
            name = min(bare)
            raise ValueError(f"the column '{name}' needs its language: pass --columns {name}=report_en, or report_zh")
        if len(set(read)) < len(read):
            raise ValueError(
                f"two columns are read as '{max(read, key=read.count)}'; rename one, or set it to {IGNORE}"
            )
        return tuple(None if name == IGNORE else name for name in ours)

    def _users_names(self, header: tuple[str, ...]) -> dict[str, str]:
        renamed = {}
        for pair in self._chosen:
            theirs, ours = pair if pair[0] in header and (_target(pair[1]) or pair[1] not in header) else pair[::-1]
            if theirs not in header:
                raise ValueError(f"--columns: there is no column '{pair[0]}'; the table has {', '.join(header)}")
            if not (target := _target(ours)):
                raise ValueError(f"--columns: '{ours}' is none of {', '.join(ALIASES)}, <name>_mask or {IGNORE}")
            renamed[theirs] = target
        return renamed

    def _keep_only_sections_of_a_report(self, renamed: dict[str, str], header: tuple[str, ...]) -> None:
        """A table's whole report wins over its sections. Alone, a column named `findings` is as often one of labels."""
        chosen = self._users_names(header)
        for theirs, ours in list(renamed.items()):
            for lang, (findings, impression) in SECTIONS.items():
                is_alone = theirs == "findings" and ours == findings and impression not in renamed.values()
                has_report = f"report_{lang}" in renamed.values() and ours in (findings, impression)
                if theirs not in chosen and (is_alone or has_report):
                    del renamed[theirs]

    def _other_name(self, name: str, taken: set[str]) -> str:
        if MASK_COLUMN.fullmatch(name):
            subject = name.removesuffix("_mask")
            finding = look_up(subject, self._spellings)
            return f"{finding if finding not in (None, NO_FINDING) else label_key(subject)}_mask"
        clashes = name in RESERVED or name in taken or name in ALIASES
        return (
            f"extra_{name}" if clashes or (name.startswith("report_") and not REPORT_COLUMN.fullmatch(name)) else name
        )


def holds_a_report(name: str) -> bool:
    return bool(REPORT_COLUMN.fullmatch(name)) or any(name in sections for sections in SECTIONS.values())
