"""The trials of an `auto` experiment, and what it does without weights that cannot be had."""

from collections.abc import Mapping
from dataclasses import dataclass

from sabal.config import auto
from sabal.config.recipes import DatasetFacts
from sabal.config.schema import Experiment
from sabal.config.study import Study, Trial
from sabal.errors import some
from sabal.planning.datasets import PackedDataset
from sabal.planning.runs import PlannedTrial, RunPlanner
from sabal.records.work import Failure

CANDIDATE = "network"  # what the trials differ in


@dataclass(frozen=True)
class Candidates:
    trials: list[PlannedTrial]
    notes: list[str]


def plan_candidates(
    study: Study, planner: RunPlanner, name: str, data: PackedDataset, failed: Mapping[str, Failure]
) -> Candidates:
    entry, facts = study.config.experiments[name], data.facts
    wanted, causes = auto.candidates(facts, entry.effort, entry.size), {}
    for candidate in wanted:
        network = planner.trial(trials_of(study, name, facts, [candidate])[0], data).network
        if candidate.is_pretrained and network.work and (failure := failed.get(network.work.key)):
            causes[candidate.name] = failure.cause.partition("\n")[0].rstrip(".")
    chosen, notes = [candidate for candidate in wanted if candidate.name not in causes], []
    if causes:
        if is_alone := not any(candidate.is_pretrained for candidate in chosen):
            chosen += [each for each in auto.from_scratch(facts, entry.effort) if each not in chosen]
        done = "was trained from scratch" if is_alone else f"went without {some(map(repr, causes))}"
        notes.append(
            f"{facts.name}/{name} {done}, since a pretrained network could not be fetched: "
            f"{next(iter(causes.values()))}. Run again when it can be, and auto will try it."
        )
    if not facts.val_images and len(chosen) > 1:
        chosen = chosen[:1]
        notes.append(f"{facts.name}/{name} had no validation images to choose by, and tried only one network.")
    return Candidates([planner.trial(trial, data) for trial in trials_of(study, name, facts, chosen)], notes)


def trials_of(study: Study, name: str, data: DatasetFacts, candidates: list[auto.Candidate]) -> list[Trial]:
    written, trials = study.config.experiments[name], list[Trial]()
    for candidate in candidates:
        entry = Experiment.checked(auto.settings_of(candidate, data, written.overrides) | {"recipe": candidate.recipe})
        for fold in range(1, candidate.folds + 1):
            part = (fold, candidate.folds) if candidate.folds > 1 else None
            label = f"{candidate.name} without fold {fold}" if part else candidate.name
            trials.append(Trial(name, len(trials) + 1, {CANDIDATE: label}, entry, len(candidates) > 1, part))
    return trials
