"""Pairing each test image with a training image, by one trained network's features."""

import numpy as np
import torch

from sabal.data.packed import TEST, TRAIN, Dataset
from sabal.files import replacing
from sabal.models.file import load_model
from sabal.models.inference import Inference
from sabal.models.look_alikes import load_sketches, nearest, sketched
from sabal.records.folders import RunFolder, evaluation_basis
from sabal.records.seals import sound, write_seal
from sabal.records.work import Allotment, FindLookAlikes


def find_look_alikes(work: FindLookAlikes, allotment: Allotment) -> None:
    run, source, data = RunFolder(work.run), RunFolder(work.trained_in), Dataset.open(work.data)
    if not (trained := sound(source.training_seal)):
        return  # a run whose training failed has an error of its own
    model = load_model(source.trained, trust_code=True)
    inference = Inference.claiming(allotment.device, model, allotment.threads)
    train, test = data.rows(TRAIN), data.rows(TEST)
    if source.sketches.exists():
        sketch, of_training = load_sketches(source.sketches)
    else:
        sketch, of_training = sketched(inference.features(data.images, train))
    of_tests = sketched(inference.features(data.images, test), sketch)[1]
    places, similarity = nearest(of_tests.nan_to_num_(0, 0, 0), of_training.nan_to_num_(0, 0, 0))
    order = torch.argsort(-similarity, stable=True).numpy()
    with replacing(run.look_alikes) as partial:
        np.savez(partial, a=test[order], b=train[places.numpy()][order], similarity=similarity.numpy()[order])
    write_seal(work.output, [run.look_alikes], evaluation_basis(work.code, trained.sha256))
