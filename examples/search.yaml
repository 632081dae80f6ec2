# A grid judged by folds, against a plain baseline. docs/config.md has the rules.
#   sabal run --configfile examples/search.yaml

datasets:
  clothes: {source: fashion-sample}

experiments:
  plain: {recipe: mlp, holdout: true}
  search:
    recipe: fast
    grid:
      lr: [0.1, 0.22]
      model_args: {width: [8, 16]}
    folds: 3

baseline: plain
