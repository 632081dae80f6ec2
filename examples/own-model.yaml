# Your own network and loss, under the `fast` recipe. docs/models.md has the contract.
#   sabal run --configfile examples/own-model.yaml

datasets:
  clothes: {source: fashion-sample}

experiments:
  mine:
    recipe: fast
    model: own-model/my_net.py:Net
    model_args: {depth: 3}
    loss: own-model/my_loss.py:FocalLoss
    loss_args: {gamma: 1.5}
    batch_size: 64
