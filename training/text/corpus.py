"""Parallel English and Chinese reports that say exactly a given set of findings, from model-written wording."""

import random
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from ...processing.catalogue import built_in, display_name, of_kind
from ...processing.lexicon import LANGUAGES, LESIONS, QUALIFIERS, State
from .corpus_phrases import join, read_wording, site

# Each group is in the order in which a report names its findings.
_PATCHES = ("ground_glass", "consolidation", "infiltration")
_SHAPES, _DIAGNOSES, _OTHERS = (
    tuple(name for name in read_wording("corpus.yaml")["nouns"] if name in of_kind(kind) and name != "cardiomegaly")
    for kind in ("pattern", "diagnosis", "other")
)
_FINDINGS = ("opacity", *_SHAPES, *_DIAGNOSES, "increased_markings", "cardiomegaly", *_OTHERS)
WRITABLE = _FINDINGS + QUALIFIERS
MENTIONABLE = (*_SHAPES, *_DIAGNOSES, "cardiomegaly", *_OTHERS)

_COMMONEST_SHARE = 0.8


def compose(states: Mapping[str, State], modality: str, rng: random.Random) -> dict[str, str]:
    """One report in each language, from which `read_findings` reads back exactly `states`.

    Raises ValueError if `states` contradicts itself, or names a finding outside `WRITABLE`.
    """
    if modality not in ("ct", "cxr"):
        raise ValueError(f"the modality is {modality!r}; it must be 'ct' or 'cxr'")
    mentioned = {name: State(state) for name, state in states.items() if state}
    _check(mentioned)
    seed = rng.getrandbits(32)  # both languages draw the same wordings
    return {lang: _Writer(mentioned, modality, lang, random.Random(seed)).report() for lang in LANGUAGES}


def mention(name: str, modality: str, rng: random.Random) -> dict[str, str]:
    """One short sentence in each language that states or denies a finding, in the loose way that a user types one."""
    wording = _wording(modality)
    *english, chinese = wording["nouns"][name]
    items = re.sub("^an? ", "", rng.choice([*english, name.replace("_", " ")])), chinese
    frames = rng.choice(wording["sentences"][rng.choice(["mention", "mention", "denial", "lung denial"])])
    texts = [frame.format(items=item) for frame, item in zip(frames, items, strict=True)]
    return {lang: text[0].upper() + text[1:] for lang, text in zip(LANGUAGES, texts, strict=True)}


def sample_states(allowed: Collection[str], denied: Collection[str], rng: random.Random) -> dict[str, State]:
    """Random coherent states of the `allowed` findings that are `WRITABLE`: none, one or many stated.

    Those in `denied` are usually `ABSENT` when not stated. A lung lesion is stated only if `opacity` is allowed.
    """
    names = [name for name in _FINDINGS if name in allowed]
    pool = [name for name in names if name not in LESIONS or "opacity" in allowed]
    count = rng.choices([0, 1, 2, 3, 4, rng.randint(min(5, len(pool)), len(pool))], [8, 16, 16, 14, 11, 35])[0]
    hedged = 0.3 if count < 4 else rng.uniform(0.3, 1)  # a classifier that sees many findings is unsure of most
    states = {
        name: State.UNCERTAIN if rng.random() < hedged else State.PRESENT
        for name in rng.sample(pool, min(count, len(pool)))
    }
    if lesions := [state for name, state in states.items() if name in LESIONS]:
        states["opacity"] = State.PRESENT if rng.random() < 0.5 else max(lesions)
        for name in QUALIFIERS:
            if name in allowed and rng.random() < _qualifier_share(name, states):
                states[name] = State.PRESENT
    share = 1.0 if rng.random() < 0.8 else 0.6
    states |= {name: State.ABSENT for name in names if name in denied and name not in states and rng.random() < share}
    return {name: states[name] for name in WRITABLE if name in states}


def _qualifier_share(name: str, states: Mapping[str, State]) -> float:
    if name == "middle_lobe":
        return 0.2 if "right_lung" in states else 0.04
    return 0.6 if name in ("left_lung", "right_lung", "ill_defined") else 0.4


def _check(states: Mapping[str, State]) -> None:
    opacity = states.get("opacity", State.UNMENTIONED)
    for name, state in states.items():
        if name not in WRITABLE:
            raise ValueError(f"the corpus has no wording for {name!r}")
        if name in QUALIFIERS and (state != State.PRESENT or opacity < State.UNCERTAIN):
            raise ValueError(f"the qualifier {name!r} must be PRESENT, with 'opacity' stated, or left out")
        if name in LESIONS and state > max(opacity, State.ABSENT):
            raise ValueError(f"'opacity' must be at least as certain as {name!r}")


@cache
def _wording(modality: str) -> dict[str, dict[str, Any]]:
    corpus = read_wording("corpus.yaml")
    sentences, nouns = (corpus[part] | corpus[modality][part] for part in ("sentences", "nouns"))
    for key, forms in nouns.items():
        names = [display_name(built_in(), key.split()[-1], lang) for lang in ("en", "en", "zh")]
        nouns[key] = [form.replace("NAME", name) for form, name in zip(forms, names, strict=True)]
    return {"sentences": sentences, "nouns": nouns}


class _Writer:
    """Writes one report in one language."""

    def __init__(self, states: Mapping[str, State], modality: str, lang: str, rng: random.Random) -> None:
        self.states, self.modality, self.lang, self.rng = states, modality, lang, rng
        self.wording = _wording(modality)

    def report(self) -> str:
        if not self.states:
            return ""
        sentences = [self.verdict("increased_markings"), self.lungs()]
        lung_denials = self.having(State.ABSENT, _SHAPES + _DIAGNOSES)
        denials = self.having(State.ABSENT, _OTHERS)
        if self.modality == "cxr" and len(lung_denials + denials) <= 4:
            lung_denials, denials = [], lung_denials + denials
        sentences += [
            self.denial("lung denial", lung_denials),
            self.verdict("cardiomegaly"),
            self.listed("other", self.having(State.PRESENT, _OTHERS)),
            self.listed("other hedged", self.having(State.UNCERTAIN, _OTHERS), "or"),
            self.denial("denial", denials),
        ]
        if "opacity" not in self.states:  # nothing else tells the two modalities apart
            sentences.insert(0, self.say("heading"))
        text = (" " if self.lang == "en" else "").join(s[0].upper() + s[1:] for s in sentences if s)
        return re.sub("，$", "。", text)

    def lungs(self) -> str:
        """The lesions' shapes, site and margin, then what they suggest."""
        opacity = self.states.get("opacity", State.UNMENTIONED)
        if opacity < State.UNCERTAIN:
            return self.verdict("opacity")
        sure = opacity == State.PRESENT
        shapes, diagnoses = self.having(opacity, _SHAPES), self.having(State.PRESENT, _DIAGNOSES)
        doubts = self.having(State.UNCERTAIN, _SHAPES + _DIAGNOSES if sure else _DIAGNOSES)
        tail = self.say("margin") if "ill_defined" in self.states else ""
        tail += self.listed("impression", diagnoses)
        tail += self.listed("further hedged" if shapes or diagnoses else "impression hedged", doubts, "or")

        if "patchy" in self.states:
            shapes[:1] = [f"patchy {shapes[0]}"] if shapes and shapes[0] in _PATCHES else ["patchy", *shapes[:1]]
        many = "multiple" in self.states or {"left_lung", "right_lung"} <= self.states.keys()
        nouns = [self.noun(name, many) for name in shapes or ["opacity"]]
        items = join(nouns, self.lang, "and" if sure else "or")
        if "multiple" in self.states:
            items = ("multiple " if self.lang == "en" else "多发") + items
        return self.say(
            "lesion" if sure else "lesion hedged",
            items=items,
            be="are" if many or len(shapes) > 1 else "is",
            site=site(self.states, self.modality, self.lang),
            tail=tail,
        )

    def denial(self, key: str, names: list[str]) -> str:
        if not names:
            return ""
        nouns = [re.sub("^an? ", "", self.noun(name)) for name in names]
        items = join(nouns, self.lang, "or")
        if self.lang == "en" and self.modality == "ct" and key == "lung denial" and len(nouns) > 2:
            # Every clause gets its own "no", so that a reader that cuts at commas sees no lesion here.
            *pairs, last = (" or ".join(nouns[i : i + 2]) for i in range(0, len(nouns), 2))
            items = f"{', no '.join(pairs)}, and no {last}"
        return self.say(key, items=items)

    def having(self, state: State, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.states.get(name) == state]

    def verdict(self, name: str) -> str:
        return self.say(f"{name} {self.states[name].name}") if name in self.states else ""

    def listed(self, key: str, names: list[str], conjunction: str = "and") -> str:
        return self.say(key, items=join([self.noun(name) for name in names], self.lang, conjunction)) if names else ""

    def noun(self, name: str, many: bool = False) -> str:
        return self.wording["nouns"][name][int(many) if self.lang == "en" else 2]

    def say(self, key: str, **slots: str) -> str:
        wordings = self.wording["sentences"][key]
        wording = wordings[0] if self.rng.random() < _COMMONEST_SHARE else self.rng.choice(wordings[1:] or wordings)
        return wording[LANGUAGES.index(self.lang)].format(**slots)
