"""What one job does with trained networks. These stages share it, to spare each a wait in the queue."""

from sabal.records.work import AfterTraining, Allotment, Evaluate, FindLookAlikes, FinishRun
from sabal.stages.evaluate import evaluate
from sabal.stages.external import score_external
from sabal.stages.finish import finish
from sabal.stages.look_alikes import find_look_alikes


def after_training(work: AfterTraining, allotment: Allotment) -> None:
    if isinstance(work, FinishRun):
        finish(work, allotment)
    elif isinstance(work, Evaluate):
        evaluate(work, allotment)
    elif isinstance(work, FindLookAlikes):
        find_look_alikes(work, allotment)
    else:
        score_external(work, allotment)
