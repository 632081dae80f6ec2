"""The methods paragraph of a dataset's best model, with BibTeX for what it used."""

from collections.abc import Iterator
from typing import NamedTuple

from sabal.config.measures import MEASURES, describe
from sabal.data.images.showing import channels_in_words
from sabal.data.sources.items import counted_out
from sabal.records.runs import Allocation
from sabal.report.audit import Audit
from sabal.report.network_in_words import library_of, network_in_words
from sabal.report.references import Bibliography
from sabal.report.standings import Standings
from sabal.report.views import VIEWS
from sabal.report.words import counted, gap, listed, rounded, with_interval

_OF_DATASETS = {"mnist": "lecun1998", "cifar10": "krizhevsky2009", "fashion": "xiao2017"}
_PAST = {" image has ": " image had ", " images have ": " images had ", " is ": " was ", " are ": " were "}
_PAST |= {" matches ": " matched ", " match ": " matched "}


class Methods(NamedTuple):
    text: str
    bibtex: str


def methods_of(standings: Standings, audit: Audit) -> Methods:
    writer = _Writer(standings, audit)
    parts = (writer.data, writer.splits, writer.model, writer.choice, writer.scores, writer.software)
    return Methods(" ".join(sentence for part in parts for sentence in part()), writer.sources.bibtex)


def machine_in_words(place: Allocation) -> str:
    words = (f"{place.ranks} × " if place.ranks > 1 else "") + f"{place.hardware} in {place.precision}"
    if place.compiled:
        words += ", compiled"
    if place.device == "cuda" and place.speedups and not place.speedups.on:
        words += ", without speed-ups"
    return words


class _Writer:
    def __init__(self, standings: Standings, audit: Audit) -> None:
        self.sources = Bibliography()
        self._standings, self._audit, self._about = standings, audit, standings.data.record
        self._best = best = standings.ranked[0]
        self._run, self._view = best.first, VIEWS[self._about.task](best, standings.data)
        self._folds = best.validation.folds if best.validation else None
        self._members = sorted((each for each in self._run.record.members if each.share), key=lambda each: -each.share)

    def data(self) -> Iterator[str]:
        about, built_in = self._about, self._standings.listed.built_in
        if built_in:
            paper = self.sources.cite(_OF_DATASETS.get(built_in.partition("-")[0]))
            yield f"The images came from {about.credit}{paper}."
        yield f"The dataset had {counted(sum(about.images), 'image')} {self._view.labels_in_words()}."
        for cause, count in about.left_out.items():
            sentence = counted_out(cause, count)
            yield (
                next((sentence.replace(now, then, 1) for now, then in _PAST.items() if now in sentence), sentence) + "."
            )
        yield f"Images were prepared at {about.shape[0]}×{about.shape[1]} pixels, {channels_in_words(about)}."
        if about.format.scales:
            yield "Values deeper than 8 bits were mapped to 8 bits, with one scale for each channel."

    def splits(self) -> Iterator[str]:
        about, (train, val, test) = self._about, self._about.images
        holdout = self._run.record.identity.settings.holdout
        if holdout:
            yield f"Of them, {train:,} were for training, {val:,} for validation and {test:,} for testing."
        else:
            use = "training and cross-validation" if self._folds else "training"
            yield f"Of them, {train + val:,} were for {use} and {test:,} for testing."
        names = {"val": "validation", "test": "test"} if holdout else {"test": "test"}
        if given := [words for split, words in names.items() if split in about.given_splits]:
            yield f"The {listed(given)} images were those given with the data."
        dealt = [f"the {words} set" for split, words in names.items() if split not in about.given_splits]
        if dealt := dealt + (["the folds"] if self._folds else []):
            together = "detected duplicates" + (" and the images of each group" if about.has_groups else "")
            yield (
                f"Images were assigned to {listed(dealt)} at random (seed {self._standings.listed.split_seed}) "
                f"{self._view.splitting}, with {together} kept together."
            )
        if leaked := int(self._audit.leaked["test"].sum()):
            twin = "a duplicate, or an image of their group," if about.has_groups else "a duplicate"
            yield f"Of the test images, {leaked:,} had {twin} outside the test set."

    def model(self) -> Iterator[str]:
        record, parameters = self._run.record, f"{self._run.evaluation.parameters:,} parameters"
        if len(self._members) > 1:
            yield f"The model was a weighted average of {len(self._members)} networks, with {parameters} in all."
            for number, member in enumerate(self._members, 1):
                yield f"({number}, with a weight of {member.share:.0%})"
                yield from network_in_words(member.identity, self._about.shape, self.sources)
            return
        yield from network_in_words(record.identity, self._about.shape, self.sources)
        if record.best_epoch:
            kept = f"epoch {record.best_epoch} of {rounded(record.epochs[-1].epoch)}"
            yield f"With seed {self._run.seed}, those were the weights of {kept}."
        elif self._folds and self._best.validation and self._best.validation.first.record.best_epoch:
            yield "Its number of epochs was the median at which early stopping did best in the folds."
        yield f"It had {parameters}, and learnt from {counted(record.train_images, 'image')}."

    def choice(self) -> Iterator[str]:
        run, best = self._run, self._best
        images = (
            f"the held-out images of {self._folds}-fold cross-validation" if self._folds else "the validation images"
        )
        if tried := len(run.record.members):
            yield (
                f"The model was chosen from {tried} networks and their averages by greedy selection"
                f"{self.sources.cite('caruana2004')}, by {MEASURES[self._standings.blended_by(run)].words} on {images}."
            )
            if len(best.runs) > 1:
                yield f"Each seed made its own choice, and this is that of seed {run.seed}."
        elif len(best.trials) > 1:
            yield (
                f"Its settings ({describe(run.values)}) were chosen from {len(best.trials):,} combinations by "
                f"{MEASURES[run.select_by].words} on {images}."
            )
        elif self._folds:
            yield f"It was validated by {self._folds}-fold cross-validation."
        yield from self._view.finish_in_words(images, self.sources)
        rivals = sum(bool(each.validation) and not each.unfinished for each in self._standings.ranked)
        if rivals > 1:
            yield f"It had the best validation {MEASURES[self._standings.select_by].words} of {rivals:,} experiments."
        if rivals > 1 or len(best.trials) > 1:
            yield "The test images took no part in any choice."

    def scores(self) -> Iterator[str]:
        standings, best = self._standings, self._best
        seeds, scores = [str(run.seed) for run in best.runs], []
        for name in dict.fromkeys([*standings.quoted, standings.task.fair]):
            value = best.mean("test", name) or 0
            words = with_interval(MEASURES[name], value, best.interval(name), *standings.test_sample)
            scores.append(f"{MEASURES[name].words} was {words}")
        how = f"As a mean over seeds {listed(seeds)}" if len(seeds) > 1 else f"With seed {seeds[0]}"
        yield f"{how}, test {listed(scores)}."
        measure = MEASURES[standings.measure]
        if (spread := best.spread("test", standings.measure)) is not None:
            yield f"The standard deviation of {measure.words} over seeds was {gap(measure, spread)}."
        yield self._view.intervals_in_words("groups" if self._about.has_groups else "distinct images", self.sources)
        if others := len(standings.differences):
            corrected = f", with a Bonferroni correction for {others:,} comparisons" if others > 1 else ""
            yield f"Experiments were compared by paired differences in {measure.words}{corrected}."

    def software(self) -> Iterator[str]:
        places = self._best.allocations
        identities = [each.identity for each in self._members] or [self._run.record.identity]

        def version(name: str) -> str:
            return " and ".join(sorted({place.versions[name] for place in places if name in place.versions}))

        tools = [f"Python {version('python')}", f"PyTorch {version('torch')}{self.sources.cite('paszke2019')}"]
        tools += sorted({f"{name} {version(name)}" for each in identities if (name := library_of(each.settings))})
        machines = set(map(machine_in_words, places))
        yield (
            f"Training ran in sabal (code {self._run.record.code}), a Snakemake{self.sources.cite('molder2021')} "
            f"workflow, with {listed(tools)}, on {listed(sorted(machines))}."
        )
