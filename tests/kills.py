"""Kills real training processes at random moments. For a longer trial: python tests/kills.py 100"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from runs import outcome, pack, start, work_for

from sabal.records.folders import RunFolder

SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1, "SIGKILL during a save")
RECIPES = (
    {"recipe": "lenet", "model_args": {"output_dropout": 0.2}, "lr": 0.01, "batch_size": 8, "schedule": "cosine"},
    {"recipe": "fast", "batch_size": 16},
)


def kill(process, run, how, chance):
    """False if the run finished first."""
    before = run.saved_checkpoints()
    while process.poll() is None and run.saved_checkpoints() == before:
        time.sleep(0.005)
    time.sleep(chance.uniform(0, 0.2))
    if isinstance(how, str):
        while process.poll() is None and not any(run.checkpoints.glob(".partial-*.pt")):
            pass
        process.kill()
    else:
        process.send_signal(how)
    if how == signal.SIGUSR1:  # the warning, after which Slurm ends the job one way or the other
        time.sleep(chance.uniform(0, 0.05))
        process.send_signal(chance.choice([signal.SIGTERM, signal.SIGKILL]))
    status = process.wait()
    if not run.trained.exists():
        assert status in ([75] if how == signal.SIGTERM else [75, -signal.SIGKILL]), (how, status)
    return not run.trained.exists()


def trial(folder, kills, seed, recipes=RECIPES, device="cpu"):
    """Returns how many of each kind of kill the runs came through with an unbroken run's results."""
    chance = random.Random(seed)
    data = pack(folder, (20, 20, 3), count=900, noise=250)
    done = Counter()

    def started(work):
        return start(folder, [work], "--threads=1", f"--device={device}", stderr=subprocess.DEVNULL)

    for number, recipe in enumerate(recipes, 1):
        settings = recipe | {"flip": True, "shift": 1, "patience": 4, "epochs": 60}
        unbroken = RunFolder(folder / f"unbroken-{number}")
        assert started(work_for(unbroken.path, data, **settings)).wait() == 0
        assert len(outcome(unbroken)[1]) < 60, "early stopping has to play a part"
        wanted = kills * number // len(recipes)
        while done.total() < wanted:
            run = RunFolder(Path(tempfile.mkdtemp(dir=folder)))
            work = work_for(run.path, data, checkpoint_seconds=0.03, **settings)
            while not run.trained.exists():
                with started(work) as process:
                    how = SIGNALS[done.total() % len(SIGNALS)]
                    if done.total() < wanted and kill(process, run, how, chance):
                        done[getattr(how, "name", how)] += 1
                assert not run.error.exists(), run.error.read_text()
            assert outcome(run) == outcome(unbroken)
    return done


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("same weights, curves and stopping after", dict(trial(Path(scratch), int(sys.argv[1]), seed=1)))
