"""What one job does with trained networks. Finishing shares it with evaluation, to spare a wait in the queue."""

from sabal.records.work import Allotment, Evaluate, FinishRun
from sabal.stages.evaluate import evaluate
from sabal.stages.finish import finish


def finish_or_evaluate(work: FinishRun | Evaluate, allotment: Allotment) -> None:
    if isinstance(work, FinishRun):
        finish(work, allotment)
    else:
        evaluate(work, allotment)
