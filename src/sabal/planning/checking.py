"""What is asked of finished models besides their test scores: external sets, and the search for look-alikes."""

from dataclasses import dataclass, field

from sabal.config.cost import operations_per_image
from sabal.files import key_of
from sabal.planning.datasets import plan_source
from sabal.planning.experiments import PlannedExperiment
from sabal.planning.inputs import Inputs
from sabal.planning.runs import PlannedRun
from sabal.records.folders import evaluation_basis
from sabal.records.reports import ListedExternal, ListedLookAlikes
from sabal.records.seals import seal_of
from sabal.records.work import FindLookAlikes, ScoreExternal, Work


@dataclass
class Checks:
    externals: list[ListedExternal] = field(default_factory=list)
    look_alikes: dict[str, ListedLookAlikes] = field(default_factory=dict)  # by dataset
    work: list[Work] = field(default_factory=list)
    downloads: list[Work] = field(default_factory=list)  # whether or not they are done


def plan_checks(inputs: Inputs, shown: list[PlannedExperiment]) -> Checks:
    checks = Checks()
    for dataset in dict.fromkeys(each.dataset for each in shown):
        finals = [run for each in shown if each.dataset == dataset for run in each.final]
        for name in inputs.study.config.datasets[dataset].external:
            for run in finals:
                _plan_external(inputs, dataset, name, run, checks)
        if networks := [each for run in finals for each in run.members or [run] if not each.identity.fold]:
            _plan_look_alikes(inputs, dataset, max(networks, key=_discernment), checks)
    return checks


def _discernment(run: PlannedRun) -> tuple[bool, bool, bool, float]:
    """Pretrained features tell objects apart best, the more so if training has not bent them towards the classes."""
    settings = run.settings
    size = operations_per_image(settings, run.facts.shape)
    return bool(settings.weights), settings.freeze, settings.model in ("fast", "strong"), size


def _plan_look_alikes(inputs: Inputs, dataset: str, run: PlannedRun, checks: Checks) -> None:
    file, code = run.folder.look_alikes, inputs.code.key_of("stages/look_alikes.py")
    checks.look_alikes[dataset] = listed = ListedLookAlikes(run.trial.experiment, run.settings.model, file)
    if not (run.model_sha256 and inputs.inspector.sound(seal_of(file), evaluation_basis(code, run.model_sha256))):
        checks.work.append(
            FindLookAlikes(
                name=f"look-alikes in {dataset}",
                key=f"look-alikes-{run.folder.path.name}",
                output=seal_of(file),
                error=listed.error,
                needs=[run.key],
                run=run.folder.path,
                trained_in=run.trained_in.path,
                data=run.of.data.folder.path,
                code=code,
            )
        )


def _plan_external(inputs: Inputs, dataset: str, name: str, run: PlannedRun, checks: Checks) -> None:
    entry = inputs.study.config.datasets[dataset].external[name]
    packing = inputs.study.packing_of(entry)
    source = plan_source(inputs, name, entry.source, packing)
    key = key_of([run.folder.path, packing, source.origin, source.survey.key, inputs.code.key_of("stages/external.py")])
    record = run.folder.path / "external" / f"{key}.json"
    listed = ListedExternal(dataset, name, run.trial.experiment, run.identity.seed, run.folder.path, record)
    checks.externals.append(listed)
    downloads: list[Work] = [source.download] if source.download else []
    checks.downloads += downloads
    if run.finished_sha256 and inputs.inspector.sound(seal_of(record), run.finished_sha256):
        return
    checks.work += [each for each in downloads if not inputs.inspector.sound(each.output)]
    checks.work.append(
        ScoreExternal(
            name=f"{run.name} on {name}",
            key=key,
            output=seal_of(record),
            error=listed.error,
            needs=[run.key, run.finish_key, *(each.key for each in downloads)],
            reads=source.reads,
            run=run.folder.path,
            packing=packing,
            source=source.path,
            download_seal=source.download.output if source.download else None,
            source_state=source.survey.state,
            scratch=inputs.study.cache / "data",
            record=record,
        )
    )
