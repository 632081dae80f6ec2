# yaml-language-server: $schema=config.schema.json
# The study: which images, which recipes, which seeds. docs/config.md lists every setting.
# Edit it and run again: only what changed is computed.

datasets:
  # 8,500 images that ship with sabal. Also built in: mnist, fashion-mnist and cifar10.
  # For your own images, give a folder with a folder for each class: {source: photos/pets}
  clothes: {source: fashion-sample}

experiments:
  # Each runs on every dataset, unless it names one with `dataset:`.
  # Any setting of a recipe can be changed here, as in {recipe: mlp, epochs: 10, lr: 3e-4}.
  dense: {recipe: fashion-dense}
  workshop: {recipe: workshop-cnn, epochs: 3, holdout: true}
  quick: {recipe: fast}

# Each experiment is trained once for each seed. Seeds never change the split.
seeds: [0]
