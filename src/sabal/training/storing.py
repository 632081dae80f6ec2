"""Storing a finished run."""

from sabal.files import write_bytes, write_json
from sabal.models.classifier import Classifier
from sabal.models.file import serialise
from sabal.models.look_alikes import save_sketches, sketched
from sabal.models.model import Model
from sabal.progress import log
from sabal.records.folders import RunFolder
from sabal.records.runs import FORMAT, Allocation, RunRecord
from sabal.records.seals import write_seal
from sabal.records.work import Train
from sabal.training.session import Session


def store(work: Train, classifier: Classifier, session: Session, allocations: list[Allocation]) -> None:
    run, model = RunFolder(work.run), serialise(Model([classifier]))
    record = RunRecord(
        format=FORMAT,
        identity=work.identity,
        code=work.code,
        train_images=session.train.count,
        train_seconds=sum(allocation.seconds for allocation in allocations),
        epochs=session.history.epochs,
        trace=session.history.trace,
        best_epoch=session.stopping.best_epoch,
        allocations=allocations,
        untrained_examples=session.untrained_examples,
    )
    run.make_way_for(run.trained, model)
    run.evaluation_seal.unlink(missing_ok=True)  # so that no report keeps the earlier record's times
    write_json(run.record, record)
    write_bytes(run.trained, model)
    files = [run.trained, run.record]
    # Only a head of sabal's is given the very features by which images are compared.
    if classifier.spec.head != "own" and (features := session.training_features()) is not None:
        save_sketches(run.sketches, *sketched(features))
        files.append(run.sketches)
    write_seal(run.training_seal, files)
    kept = f", keeping the weights of epoch {record.best_epoch}" if record.best_epoch else ""
    log.info(f"{work.name}: trained in {record.train_seconds:.1f} s{kept}{work.count}")
