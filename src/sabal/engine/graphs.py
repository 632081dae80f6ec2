"""Recording a step once and replaying it. A small step is mostly spent getting to its kernels."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from sabal.engine.fallbacks import Unusable
from sabal.engine.ranks import Step

# torch hands out 32 streams in a circle, and a graph that ends frees its stream's workspace under any other on it.
_idle_streams: list[torch.cuda.Stream] = []


class Lane:
    """A run's own CUDA stream and its graphs. The card works on several lanes at the same time."""

    def __init__(self) -> None:
        self.stream = _idle_streams.pop() if _idle_streams else torch.cuda.Stream()
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def record(self, step: Step, images: Tensor, labels: Tensor) -> Step:
        images, labels = images.clone(), labels.clone()
        with _refusing_to_wait():  # which finds most steps that cannot be captured, and leaves the card usable
            step(images, labels)
        graph = torch.cuda.CUDAGraph()
        pool = self._graphs[0].pool() if self._graphs else None  # one replays at a time, so they share memory
        self._graphs.append(graph)
        gc.disable()  # freeing an old graph would spoil the recording
        try:
            with torch.cuda.graph(graph, pool, self.stream, capture_error_mode="thread_local"):
                scores = step(images, labels)
        except Exception as error:  # torch's allocator and generator may now take every call for part of a capture
            raise Unusable("graphs", f"the capture failed: {error}", spoils_process=True) from None
        finally:
            gc.enable()

        def replay(new_images: Tensor, new_labels: Tensor) -> Tensor:
            images.copy_(new_images)
            labels.copy_(new_labels)
            graph.replay()
            return scores

        return replay

    def close(self) -> None:
        """Ends the graphs before another run has the stream, even if a traceback still refers to them."""
        self.stream.synchronize()
        for graph in self._graphs:
            graph.reset()
        torch.cuda.set_stream(torch.cuda.default_stream())
        _idle_streams.append(self.stream)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # that this mode does not notice every wait
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def trace(step: Step, images: Tensor, labels: Tensor) -> Step:
    """For a processor: a plain list of calls, without modules, autograd or the optimiser's Python."""
    calls = make_fx(step)(images, labels)
    for node in reversed(calls.graph.nodes):
        if str(node.target).startswith(("aten.detach.", "aten.alias.", "profiler.")):  # these compute nothing
            node.replace_all_uses_with(node.args[0])
            calls.graph.erase_node(node)
    calls.recompile()
    replay: Step = torch.inference_mode()(calls.forward)
    return replay


def import_tracer() -> None:
    """The first trace imports much of torch, which is no part of a run's time."""
    make_fx(lambda value: value)(torch.zeros(1))
