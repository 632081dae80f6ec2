"""Recording a step once and replaying it. A small network's step is mostly spent getting to its kernels."""

import gc
from collections import Counter
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from sabal.training.ranks import Step

_STEPS_BEFORE_RECORDING = 3  # in which the libraries and the optimiser make what they keep
# torch hands out 32 streams in a circle, and a graph that ends frees its stream's workspace under any other on it.
_idle_streams: list[torch.cuda.Stream] = []


def replayed(step: Step) -> Step:
    """The same kernels in the same order, and so the same result. Each shape of batch has its own recording."""
    seen: Counter[torch.Size] = Counter()
    recordings: dict[torch.Size, Step] = {}

    def replay(images: Tensor, labels: Tensor) -> Tensor:
        if recording := recordings.get(shape := images.shape):
            return recording(images, labels)
        seen[shape] += 1
        if seen[shape] <= _STEPS_BEFORE_RECORDING:
            # A graph reads a fresh copy, and cuDNN chooses its kernels by their input's alignment.
            return step(images.clone() if images.is_cuda else images, labels)
        recordings[shape], scores = (_cuda_graph if images.is_cuda else _trace)(step, images, labels)
        return scores

    return replay


def _cuda_graph(step: Step, images: Tensor, labels: Tensor) -> tuple[Step, Tensor]:
    graph, images, labels = torch.cuda.CUDAGraph(), images.clone(), labels.clone()
    gc.disable()  # freeing an old graph would spoil the recording
    try:
        # On the run's own stream, since cuBLAS keeps one workspace for each, and graphs may replay side by side.
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
            scores = step(images, labels)
    finally:
        gc.enable()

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
    for node in reversed(calls.graph.nodes):
        if str(node.target).startswith(("aten.detach.", "aten.alias.", "profiler.")):  # these compute nothing
            node.replace_all_uses_with(node.args[0])
            calls.graph.erase_node(node)
    calls.recompile()
    return torch.inference_mode()(calls.forward), scores[0]


def on_own_stream(steps: Iterator[None]) -> Iterator[None]:
    """Lets the card work on this run's steps and on those of others at the same time."""
    stream = _idle_streams.pop() if _idle_streams else torch.cuda.Stream()
    try:
        torch.cuda.set_stream(stream)
        for _ in steps:
            yield
            torch.cuda.set_stream(stream)
    finally:
        stream.synchronize()
        torch.cuda.set_stream(torch.cuda.default_stream())
        gc.collect()  # so that this run's graphs are gone before another has the stream
        _idle_streams.append(stream)
