# Every tutorial recipe on its own dataset, beside `fast`. docs/recipes.md has the results.
#   sabal run --configfile examples/tutorials.yaml

datasets:
  digits: {source: mnist}
  boots: {source: fashion-mnist, classes: [T-shirt/top, Ankle boot]}
  clothes: {source: fashion-mnist}
  objects: {source: cifar10}

experiments:
  workshop-cnn: {dataset: digits, recipe: workshop-cnn}
  workshop-cnn2: {dataset: digits, recipe: workshop-cnn2}
  softmax-cnn: {dataset: digits, recipe: softmax-cnn}
  mlp: {dataset: digits, recipe: mlp}
  fashion-binary: {dataset: boots, recipe: fashion-binary}
  fashion-dense: {dataset: clothes, recipe: fashion-dense}
  fashion-dense-softmax: {dataset: clothes, recipe: fashion-dense, softmax: true}
  lenet: {dataset: objects, recipe: lenet}
  fast: {recipe: fast}
