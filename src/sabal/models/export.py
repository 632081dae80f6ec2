"""A model as an ONNX file, with its normalisation inside and its class names in the metadata."""

import json
import logging
import warnings
from pathlib import Path

import torch

from sabal.errors import SabalError
from sabal.files import write_bytes
from sabal.models.model import Model


def export_onnx(model: Model, file: Path) -> None:
    spec = model.spec
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                model.eval(),
                (torch.zeros(2, *spec.shape, dtype=torch.uint8),),
                input_names=["images"],
                output_names=[model.objective.output_name],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise SabalError(f"{spec.model} cannot be expressed in ONNX: {reason}") from None
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    about: dict[str, object] = {"classes": spec.classes, "shape": spec.shape, "mean": spec.mean, "std": spec.std}
    chosen = spec.pixel_format.chosen
    about |= {"ranges": spec.pixel_format.scales, "channels": chosen and chosen.channels}
    cut = model.finish.threshold
    about["threshold"] = cut and {"class": cut.aim.label, "probability": cut.cut}
    about |= {"task": spec.task, "cuts": model.finish.cuts or None, "margin": model.problem.margin}
    program.model.metadata_props.update({name: json.dumps(value) for name, value in about.items()})
    write_bytes(file, program.model_proto.SerializeToString())
