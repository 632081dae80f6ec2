# Clemson RCD's "Introduction to Deep Learning with PyTorch" as it is taught, beside sabal's quick recipe.
#   sabal run --configfile examples/workshop.yaml

datasets:
  digits: {source: mnist}

experiments:
  workshop: {recipe: workshop-cnn}
  fast: {recipe: fast}

seeds: [355]
