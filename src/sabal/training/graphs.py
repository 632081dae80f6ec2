"""Recording a step once and replaying it. A small network's step is mostly spent getting to its kernels."""

from collections import Counter
from collections.abc import Generator, Iterator

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from sabal.training.ranks import Step

_STEPS_BEFORE_RECORDING = 3  # in which the libraries and the optimiser make what they keep


def replayed(step: Step) -> Step:
    """The same kernels in the same order, and so the same result. Each shape of batch has its own recording."""
    seen: Counter[torch.Size] = Counter()
    recordings: dict[torch.Size, Step] = {}

    def replay(images: Tensor, labels: Tensor) -> Tensor:
        if recording := recordings.get(shape := images.shape):
            return recording(images, labels)
        seen[shape] += 1
        if seen[shape] <= _STEPS_BEFORE_RECORDING:
            return step(images, labels)
        recordings[shape], scores = (_cuda_graph if images.is_cuda else _trace)(step, images, labels)
        return scores

    return replay


def _cuda_graph(step: Step, images: Tensor, labels: Tensor) -> tuple[Step, Tensor]:
    graph, images, labels = torch.cuda.CUDAGraph(), images.clone(), labels.clone()
    # On the run's own stream, since cuBLAS keeps one workspace for each, and graphs may replay side by side.
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
        scores = step(images, labels)

    def replay(new_images: Tensor, new_labels: Tensor) -> Tensor:
        images.copy_(new_images)
        labels.copy_(new_labels)
        graph.replay()
        return scores

    graph.replay()  # recording computes nothing
    return replay, scores


def _trace(step: Step, images: Tensor, labels: Tensor) -> tuple[Step, Tensor]:
    """A plain list of calls, without modules, autograd or the optimiser's Python. It fixes the learning rate."""
    scores: list[Tensor] = []

    def noted(images: Tensor, labels: Tensor) -> Tensor:
        scores.append(step(images, labels))
        return scores[0]

    calls = make_fx(noted)(images, labels)
    unwanted = []
    for node in calls.graph.nodes:
        if node.target is torch.ops.aten.detach.default:
            node.replace_all_uses_with(node.args[0])
        if node.target is torch.ops.aten.detach.default or str(node.target).startswith("profiler."):
            unwanted.append(node)
    for node in reversed(unwanted):
        calls.graph.erase_node(node)
    calls.recompile()
    return torch.no_grad()(calls.forward), scores[0]


def on_own_stream(steps: Iterator[None]) -> Generator[None, None, None]:
    """Lets the card work on this run's steps and on those of others at the same time."""
    stream = torch.cuda.Stream()
    try:
        torch.cuda.set_stream(stream)
        for _ in steps:
            yield
            torch.cuda.set_stream(stream)
    finally:
        stream.synchronize()
        torch.cuda.set_stream(torch.cuda.default_stream())
