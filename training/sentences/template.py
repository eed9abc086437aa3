"""A report's template: its headings, and a site's fixed sentences and blanks, round `{findings}` and `{impression}`."""

import logging
from collections.abc import Mapping

from ...configuration_m3fm import M3FMConfig
from ...generation.report_writer import PLACEHOLDER
from ...generation.statements import SECTIONS
from ...processing.lexicon import LANGUAGES, read_findings
from ..recipe import Recipe

logger = logging.getLogger(__name__)

LONGEST_TEMPLATE = 4000


def site_templates(recipe: Recipe, lang: str, config: M3FMConfig) -> Mapping[str, str]:
    """By modality, those that the recipe gives."""
    given = recipe.template.get(lang, {})
    templates = dict.fromkeys(config.modalities, given) if isinstance(given, str) else given
    return {modality: text.strip() for modality, text in templates.items() if modality in config.modalities}


def check_templates(recipe: Recipe, config: M3FMConfig) -> None:
    """Fixed text is written for every study, so it must not speak of anything that the model decides."""
    for lang in recipe.template:
        if lang not in (*recipe.languages, *config.languages):
            raise ValueError(f"template: the model does not write '{lang}'")
        for modality, text in site_templates(recipe, lang, config).items():
            if len(text) > LONGEST_TEMPLATE:
                raise ValueError(f"template.{lang} has {len(text)} characters, and the most is {LONGEST_TEMPLATE}")
            if sorted(PLACEHOLDER.findall(text)) != [f"{{{section}}}" for section in SECTIONS]:
                raise ValueError(f"template.{lang} must have {{findings}} once and {{impression}} once")
            fixed = PLACEHOLDER.sub("\n\n", text)
            said = read_findings(fixed, lang, config.catalogue or None) if lang in LANGUAGES else {}
            if decided := [name for name in said if name in config.findings[modality]]:
                raise ValueError(
                    f"template.{lang} speaks of {', '.join(decided)}, which the model decides for each {modality} "
                    "study, so a report could contradict itself: take that out of the template"
                )
            if said:
                unchecked = ", ".join(said)
                logger.warning("template.%s speaks of %s in every %s report, unchecked", lang, unchecked, modality)
