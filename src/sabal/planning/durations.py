"""How long a plan's training will take, roughly, for a dry run."""

from collections.abc import Iterator
from contextlib import suppress

from sabal.config import auto
from sabal.config.checks import facts_of_built_in
from sabal.config.cost import operations_of_training, operations_per_image
from sabal.config.recipes import AUTO, DatasetFacts
from sabal.config.settings import Settings
from sabal.errors import SabalError
from sabal.planning.candidates import trials_of
from sabal.planning.experiments import PlannedExperiment
from sabal.planning.inputs import Inputs
from sabal.planning.plan import Plan

_RATE_OF_A_CORE = 8e10  # operations in a second: between a laptop's with AVX2 and a server's with bf16
_SECONDS_PER_STEP, _SECONDS_PER_RUN = 0.001, 3
_HELD_OUT = 0.15
_PASSES_OVER_HELD_OUT = 3


def durations(inputs: Inputs, plan: Plan, cores: int) -> Iterator[str]:
    for experiment in plan.experiments:
        if not inputs.study.is_asked_for(experiment.name):
            continue
        if runs := list(_untrained(inputs, plan, experiment)):
            minutes = sum(_seconds(settings, facts, cores) for settings, facts in runs) / 60
            time = "under a minute" if minutes < 1 else f"about {minutes:,.0f} min"
            yield f"{experiment.path}: {time} to train and score on {cores} core{'s' * (cores > 1)}, without a GPU."


def _untrained(inputs: Inputs, plan: Plan, experiment: PlannedExperiment) -> Iterator[tuple[Settings, DatasetFacts]]:
    study, seeds = inputs.study, len(inputs.study.config.seeds)
    for trial, runs in zip(experiment.trials, experiment.tried, strict=True):
        count = sum(not run.model_sha256 for run in runs) if runs else seeds * (trial.trial.entry.folds or 1)
        yield from [(trial.settings, trial.data.facts)] * count
    if experiment.trials or not (facts := _guessed(inputs, plan, experiment.dataset)):
        return
    entry, trials = study.config.experiments[experiment.name], study.trials[experiment.name]
    if entry.recipe == AUTO:
        trials = trials_of(study, experiment.name, facts, auto.candidates(facts, entry.effort, entry.size))
    for each in trials:
        with suppress(SabalError):  # of the guess, perhaps, and not of the config
            yield from [(study.settings(each, facts), facts)] * seeds * (entry.folds or 1)


def _guessed(inputs: Inputs, plan: Plan, name: str) -> DatasetFacts | None:
    """For a dataset that is not packed, from the number of its files."""
    study, work = inputs.study, plan.datasets[name].preprocess
    if work.packing.built_in:
        return facts_of_built_in(study, name)
    if work.is_downloaded or not (listing := inputs.survey(work.source, work.packing.tables).listing):
        return None
    held_out, shape = round(_HELD_OUT * len(listing.images)), (*(work.packing.size or (224, 224)), 3)
    sizes = (len(listing.images) - 2 * held_out, held_out, held_out)
    return (
        DatasetFacts(name, ["a", "b"], shape, *sizes, study.safe_flips(name), task=work.packing.task)
        if listing.images
        else None
    )


def _seconds(settings: Settings, data: DatasetFacts, cores: int) -> float:
    operations = operations_of_training(settings, data.shape, data.train_images, data.val_images)
    operations += _PASSES_OVER_HELD_OUT * operations_per_image(settings, data.shape) * data.val_images
    steps = (settings.epochs or 1) * data.train_images / (settings.batch_size or 1)
    return _SECONDS_PER_RUN + steps * _SECONDS_PER_STEP + operations / (_RATE_OF_A_CORE * cores)
