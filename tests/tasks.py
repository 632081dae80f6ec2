"""One set of generated images that has labels for all three tasks, and a study of them."""

import csv

import numpy as np
from sources import encoded, photographs, write

STRESSES = ("miner", "rust", "50%_a&b")
COLUMNS = {"single-label": "kind", "multi-label": '[miner, rust, "50%_a&b"]', "regression": "area"}
HEADLINES = {"single-label": "accuracy", "multi-label": "mean_ap", "regression": "mae"}
DATASETS = "datasets:\n" + "".join(
    f"""\
  {task}:
    source: leaves
    task: {task}
    labels: {{file: leaves.csv, label: {columns}, group: plant, by: [site]}}
    external: {{other: {{source: others, labels: {{file: others.csv, label: {columns}, group: plant}}}}}}
"""
    for task, columns in COLUMNS.items()
)
CONFIG = f"""{DATASETS}\
experiments:
  quick: {{recipe: fast, epochs: 8, batch_size: 16}}
  tuned: {{recipe: fast, epochs: 4, batch_size: 16, grid: {{lr: [0.0001, 0.2]}}, folds: 2}}
predict:
""" + "".join(f"  {task}: {{source: others, experiment: quick, dataset: {task}}}\n" for task in COLUMNS)


def write_leaves(folder):
    """Each stress tints a band of the image, the kind is their number up to two, and the area is its brightness."""
    for name, count, seed in (("leaves", 300, 0), ("others", 40, 1)):
        random = np.random.default_rng(seed)
        marks, areas = random.random((count, 3)) < [0.5, 0.4, 0.3], random.random(count)
        images = photographs(count, (30, 30, 3), seed) // 4 + np.uint8(100 * areas)[:, None, None, None]
        for stress in range(3):
            images[marks[:, stress], 10 * stress : 10 * stress + 10, :, stress] += 45
        write(folder / name, {f"{number}.png": encoded(image) for number, image in enumerate(images)})
        with (folder / f"{name}.csv").open("w", newline="") as table:
            writer = csv.writer(table, delimiter=";")
            writer.writerow(["file", "kind", *STRESSES, "area", "plant", "site"])
            for number, (own, area) in enumerate(zip(marks.astype(int).tolist(), areas, strict=True)):
                kind, cells = ["none", "one", "more", "more"][sum(own)], own if number % 10 else ["", *own[1:]]
                if number % 15 == 7:  # slips, so that every model has mistakes to show
                    kind, cells = "none", [0, 0, 0]
                area = f"{-300 + 900 * area:.2f}".replace(".", ",")
                writer.writerow([f"{number}.png", kind, *cells, area, f"p{number // 2}", "ab"[number // 2 % 2]])
    return folder
