"""What to do about each thing that the audit and the checks have found."""

import glob
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sabal.config.auto import UNEVEN
from sabal.config.measures import MEASURES
from sabal.data.packed import Pair
from sabal.report.audit import Audit, suspects_file
from sabal.report.checks import Checks, look_alikes_file
from sabal.report.findings import Finding
from sabal.report.standings import Standings
from sabal.report.words import counted, percent

_MOST_FILES = 500
_LEAST_LEAK = 0.001
_LIKELY_SLIP = 2


@dataclass(frozen=True)
class Advice:
    standings: Standings
    audit: Audit
    checks: Checks

    def urgent(self) -> list[Finding]:
        """What bears on the scores, and so stands beside them."""
        return [*self._leaks(), *self._columns(), *self._torn(), *self._imbalance()]

    def on_duplicates(self) -> list[Finding]:
        if not (pairs := self.audit.within):
            return []
        text = f"The copies in {counted(len(pairs), 'pair')} within a split leak nothing, but count twice."
        return [self._excluding("copies", text, "To count each picture once,", (pair.other for pair in pairs))]

    def on_labels(self) -> list[Finding]:
        if not (suspects := self.audit.suspects):
            return []
        text = (
            "Correcting only the flagged test labels flatters the model: it mends the errors that count against it and "
            "leaves those that count for it. Check every test label, or none."
        )
        advice = (
            "Look at the training and validation images among these, mend any wrong labels, and run again. "
            f"results/{suspects_file(self.standings.name)} has each one's split. The most doubtful come first:"
        )
        return [Finding("labels", text, advice, self._files(each.row for each in suspects))]

    def on_look_alikes(self) -> list[Finding]:
        if not (pairs := self.checks.suspects):
            return []
        advice = (
            "Look at these pairs. Where two show one object, give all of its images one value in a column, and name "
            "that as labels.group, or take it from their names with group_from_name. "
            f"results/{look_alikes_file(self.standings.name)} has a pair for each test image."
        )
        return [Finding("look-alikes", "", advice, self._pairs(pairs))]

    def _leaks(self) -> Iterator[Finding]:
        audit, data = self.audit, self.audit.data
        twin = "a duplicate, or an image of its group," if data.record.has_groups else "a duplicate"
        test, val, sentences = audit.leaked["test"], audit.leaked["val"], []
        if test.mean() >= _LEAST_LEAK:
            sentences.append(
                f"The splits that were given or kept leak: {counted(int(test.sum()), 'test image')} "
                f"({percent(float(test.mean()), 1)}) {'has' if test.sum() == 1 else 'have'} {twin} among the training "
                "or validation images."
            )
            if self.standings.ranked and not test.all():
                best, name = self.standings.ranked[0], self.standings.task.by_image
                clean, whole = map(MEASURES[name].text, (audit.score_without_leaks(best), best.mean("test", name)))
                sentences.append(
                    f"On the others, the {MEASURES[name].words} of {best.name} is {clean}, against {whole} on all."
                )
        if val.sum() > _LEAST_LEAK * val.size:
            sentences.append(
                f"{counted(int(val.sum()), 'validation image')} {'has' if val.sum() == 1 else 'have'} {twin} among the "
                "training images, which flatters the validation scores."
            )
        if sentences:
            yield self._excluding("leak", " ".join(sentences), "To keep the held-out images unseen,", audit.leaking)

    def _columns(self) -> Iterator[Finding]:
        task = self.standings.task
        fair = MEASURES[task.fair]
        for column in self.checks.columns:
            if column.gives_label_away:
                yield Finding(
                    "confounded",
                    f"The column “{column.name}” alone predicts the label ({fair.words} {fair.text(column.alone, 0)}, "
                    f"where chance is {fair.text(column.chance, 0)}), so a model may have learnt that instead.",
                    "To find out, score it on values that it has not seen. In the dataset's labels:",
                    f"group: {json.dumps(column.name, ensure_ascii=False)}",
                )
            if differing := [column.values[each.value] for each in column.subgroups if each.differs]:
                yield Finding(
                    "subgroups",
                    f"{MEASURES[task.by_image].title} differs by “{column.name}” by more than chance.",
                    "Quote each value's score, and add images where it is worst. These stand out:",
                    "\n".join(differing),
                )

    def _torn(self) -> Iterator[Finding]:
        if pairs := self.audit.torn:
            text = f"In {counted(len(pairs), 'pair')} of duplicates the two labels differ."
            yield Finding("torn", text, "Give both files of each the right label, or remove one:", self._pairs(pairs))

    def _imbalance(self) -> Iterator[Finding]:
        (largest, most), (smallest, least) = self.audit.extremes
        if most < UNEVEN * least:
            return
        text = f"The dataset is unbalanced: “{largest}” has {counted(most, 'image')} and “{smallest}” {least:,}."
        if least <= _LIKELY_SLIP:
            data = self.audit.data
            rows = data.problem.examples(data.labels)[data.classes.index(smallest)].tolist()
            yield Finding("slip", text, "If that is a slip, mend the label of:", self._files(rows))
        elif not all(each.first.record.identity.settings.class_weights for each in self.standings.ranked):
            advice = f"Judge by {MEASURES[self.standings.task.fair].words}, and in an experiment try:"
            yield Finding("imbalance", text, advice, "class_weights: balanced")

    def _excluding(self, kind: str, text: str, purpose: str, rows: Iterable[int]) -> Finding:
        listed, rows = self.standings.listed, sorted(set(rows))
        if not listed.has_files:
            return Finding(kind, text, f"{purpose} these would have to leave the source:", self._files(rows))
        patterns = [*listed.exclude, *(glob.escape(self.audit.files[row]) for row in rows[:_MOST_FILES])]
        more = f" (these are the first {_MOST_FILES}, and the next report will list more)" * (len(rows) > _MOST_FILES)
        line = f"exclude: {json.dumps(patterns, ensure_ascii=False)}"
        return Finding(kind, text, f"{purpose} give the dataset this line{more}:", line)

    def _files(self, rows: Iterable[int]) -> str:
        return _capped([self.audit.files[row] for row in rows])

    def _pairs(self, pairs: list[Pair]) -> str:
        return _capped([f"{self.audit.files[one]}\t{self.audit.files[other]}" for one, other, _ in pairs])


def _capped(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_FILES:,} more"] if len(lines) > _MOST_FILES else []
    return "\n".join([*lines[:_MOST_FILES], *more])
