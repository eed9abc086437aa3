"""A whole evaluation: a system's figures, its controls, its subgroups and the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..processing.lexicon import LANGUAGES
from . import controls
from .contests import not_assessed
from .images import thumbnail_vectors
from .matching import SystemOutput
from .metrics.bootstrap import Figures, Resampler, share_tally, under
from .metrics.classification import classification_figures, label_columns
from .metrics.degeneration import classifier_disagreement, fault_tallies, language_disagreement, variety
from .metrics.meteor import MeteorUnavailableError
from .model import Space
from .records import Case, Prediction, ReportedStudy
from .references import References
from .scoring import Scorer, figures_of, prepare_meteor
from .summary import Result, difference, headlines, mean_of, summarise
from .verdict import CONTROLS, caveats, language_name, omissions, verdict

FORMAT_VERSION = 1
AGE_BANDS = {"under 40": (0, 40), "40 to 59": (40, 60), "60 and over": (60, np.inf)}
WHOLE = ""  # the group of all studies


class Assessment:
    """Scores runs against the references.

    Args:
        runs: one system, with a run for each seed. Its figures are the means over them.
        rivals: the runs of another system, for a paired comparison.
        space: a model's shared space, for the embedding distance and the nearest training image.
        langs: by default, every language that the runs write.
        meteor: `systems`, `all` to score the controls too, or `none`.
    """

    def __init__(
        self,
        references: References,
        runs: Sequence[SystemOutput],
        rivals: Sequence[SystemOutput] = (),
        space: Space | None = None,
        langs: Sequence[str] | None = None,
        meteor: str = "systems",
        resamples: int = 1000,
        seed: int = 0,
    ) -> None:
        self.references, self.cases, self.runs, self.rivals = references, references.cases, runs, rivals
        self.space, self.meteor, self.seed = space, meteor, seed
        self.resampler = Resampler([case.patient or None for case in self.cases], resamples, seed)
        self.groups = groups_of(self.cases)
        answers = [p for run in runs for p in run.predictions if p.error is None]
        written = list(dict.fromkeys(lang for record in answers or self.cases for lang in record.reports))
        if unwritten := [lang for lang in langs or () if lang not in written]:
            raise ValueError(f"the predictions have no reports in {', '.join(unwritten)}")
        self.scorers = [Scorer(self.cases, lang, space, references.catalogue) for lang in langs or written]
        self.columns = [label_columns(self.cases, run) for run in runs]
        if not any(self.columns) and not any(
            len(s.rows) or s.against_labels(runs[0].predictions) for s in self.scorers
        ):
            raise ValueError("nothing to score: the predictions and the references share no language and no label")
        self.not_run: list[str] = []

    def result(self) -> Result:
        """What `m3fm evaluate --json` prints. It holds no report and no id."""
        self.not_run.clear()
        borrowed = self._borrowed_reports()
        shuffled = [
            [run.predictions[i] for i in order]
            for run in self.runs
            for order in controls.shuffles(self.cases, self.seed)
        ]
        self._prepare_meteor([*borrowed.values(), *shuffled])
        seeds = [self._run_figures(run, self.groups) for run in self.runs]
        own = mean_of([seed[WHOLE] for seed in seeds])
        others = {name: self._control_figures(name, predictions) for name, predictions in borrowed.items()}
        others["shuffled"] = mean_of([self._control_figures("shuffled", predictions) for predictions in shuffled])
        if not shuffled:
            self.not_run.append("The shuffled control: it needs two studies of one modality.")

        result: Result = {
            "format_version": FORMAT_VERSION,
            "split": self.references.split,
            **self.resampler.headcount(np.ones(len(self.cases), dtype=bool)),
            "refused": [sum(p.error is not None for p in run.predictions) for run in self.runs],
            "seeds": len(self.runs),
            "resamples": len(self.resampler.counts) - 1,
            **summarise(own, [seed[WHOLE] for seed in seeds]),
            "references": summarise(self._faults(self.cases)),
            "controls": {
                name: summarise(figures) | {"difference": summarise(difference(own, figures))}
                for name, figures in others.items()
                if figures
            },
            "subgroups": {
                name: self.resampler.headcount(mask) | summarise(headlines(mean_of([seed[name] for seed in seeds])))
                for name, mask in self.groups.items()
            },
        }
        for scorer in self.scorers:
            result[scorer.lang] = dict.fromkeys(("bleu4", "rouge_l", "cider")) | result.get(scorer.lang, {})
        if self.rivals:
            rivals = [self._run_figures(run, {})[WHOLE] for run in self.rivals]
            result["comparison"] = summarise(mean_of(rivals), rivals)
            result["comparison"]["difference"] = summarise(difference(own, mean_of(rivals)))
        result["languages"] = [scorer.lang for scorer in self.scorers]
        result["not_assessed"] = not_assessed(self.cases, self.runs[0].predictions)
        result["verdict"] = verdict(result)
        notes = [*self.references.notes, *(note for run in (*self.runs, *self.rivals) for note in run.notes)]
        result["notes"] = notes + caveats(result, self.cases, self.runs, self.rivals, self.space is not None)
        result["not_run"] = self.not_run + omissions(result, self.cases, self.space is not None)
        return result

    def _borrowed_reports(self) -> dict[str, list[Prediction]]:
        train, langs = self.references.train, [scorer.lang for scorer in self.scorers]
        if not any(case.report(lang) for case in train for lang in langs):
            self.not_run.append(
                "The constant and nearest-image controls: they need training reports (--train MANIFEST)."
            )
            return {}
        embed = self.space.images if self.space else thumbnail_vectors
        return {
            "constant": controls.constant(self.cases, train, langs, self.seed),
            "nearest": controls.nearest(self.cases, train, langs, self.seed, embed),
        }

    def _prepare_meteor(self, control_reports: list[list[Prediction]]) -> None:
        if self.meteor == "none":
            self.not_run.append("METEOR: it was turned off.")
            return
        systems = [run.predictions for run in (*self.runs, *self.rivals)]
        try:
            prepare_meteor(self.scorers, systems + (control_reports if self.meteor == "all" else []))
        except MeteorUnavailableError as error:
            self.not_run.append(f"METEOR: {error}.")
        if self.meteor == "systems" and any(scorer.aligned for scorer in self.scorers):
            self.not_run.append("METEOR on the controls: it is slow, so ask for it with --meteor all.")

    def _run_figures(self, run: SystemOutput, groups: dict[str, np.ndarray]) -> dict[str, Figures]:
        """The run's figures on all studies, and in each group."""
        predictions, columns = run.predictions, label_columns(self.cases, run)
        tallies = {s.lang: s.against_reports(predictions, True) + s.against_labels(predictions) for s in self.scorers}
        figures: dict[str, Figures] = {}
        for name, mask in {WHOLE: None, **groups}.items():
            figures[name] = classification_figures(self.resampler, columns, mask)
            for lang, own in tallies.items():
                figures[name] |= figures_of(self.resampler, lang, own, mask)
        figures[WHOLE] |= self._faults(predictions)
        for lang in tallies:
            checks = [share_tally("empty", np.arange(len(predictions)), [not p.report(lang) for p in predictions])]
            checks += [classifier_disagreement(predictions, lang)] if lang in LANGUAGES else []
            figures[WHOLE] |= figures_of(self.resampler, lang, checks)
        return figures

    def _faults(self, records: Sequence[ReportedStudy]) -> Figures:
        figures: Figures = {}
        for lang in (scorer.lang for scorer in self.scorers):
            tallies = fault_tallies(records, lang) + ([language_disagreement(records)] if lang in LANGUAGES else [])
            figures |= under((lang,), variety(records, lang)) | figures_of(self.resampler, lang, tallies)
        return figures

    def _control_figures(self, name: str, predictions: list[Prediction]) -> Figures:
        """A control is scored only where it has a report for every study, since a gap would make it easy to beat."""
        figures: Figures = {}
        for scorer in self.scorers:
            lent = np.array([name == "shuffled" or scorer.lang in p.reports for p in predictions])
            tallies = scorer.against_reports(predictions, self.meteor == "all") if lent[scorer.rows].all() else []
            labelled = scorer.against_labels(predictions)
            figures |= headlines(figures_of(self.resampler, scorer.lang, tallies + (labelled if lent.all() else [])))
            if not lent.all() and (labelled or not tallies):
                what = "balanced accuracy of labels for " * bool(tallies) + CONTROLS[name]
                need = "a readable image, or " * (name == "nearest") + "a training report of their modality"
                self.not_run.append(f"{language_name(scorer.lang)}, {what}: {(~lent).sum()} studies lack {need}.")
        return figures


def without_refused(references: References, systems: Sequence[SystemOutput]) -> tuple[References, list[SystemOutput]]:
    """Only the studies that every run answers, with a note that says so."""
    keep = [i for i in range(len(references.cases)) if all(run.predictions[i].error is None for run in systems)]
    if not keep:
        raise ValueError("every study was refused, so there is nothing to score")
    dropped = len(references.cases) - len(keep)
    notes = [f"{dropped} refused studies are left out, which flatters a system that refuses hard ones."] * bool(dropped)
    kept = replace(references, cases=[references.cases[i] for i in keep], notes=references.notes + notes)
    return kept, [replace(run, predictions=[run.predictions[i] for i in keep]) for run in systems]


def groups_of(cases: Sequence[Case]) -> dict[str, np.ndarray]:
    """Masks by modality, sex and age."""
    ages = np.array([case.age for case in cases], dtype=float)
    groups: dict[str, np.ndarray] = {}
    for field in ("modality", "sex"):
        values = [getattr(case, field) for case in cases]
        groups |= {f"{field} {v}": np.array([value == v for value in values]) for v in sorted(set(values) - {None, ""})}
    groups |= {f"age {band}": (ages >= low) & (ages < high) for band, (low, high) in AGE_BANDS.items()}
    return {name: mask for name, mask in groups.items() if mask.any() and not (mask.all() and "modality" in name)}
