from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabal.config.study import Study
from sabal.errors import SabalError
from sabal.files import key_of


def config(dataset="source: mnist", experiment="recipe: mlp", rest=""):
    return f"datasets:\n  d: {{{dataset}}}\nexperiments:\n  e: {{{experiment}}}\n{rest}"


def settings_of(study, experiment="e"):
    return study.settings(study.trials[experiment][0])


def grid(axes):
    return config(experiment=f"recipe: mlp, grid: {{{axes}}}")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, **overrides):
        (tmp_path / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Study.load(tmp_path / "config.yaml", overrides)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (config(rest="seed: [1]"), ':5: seed: unknown setting; did you mean "seeds"?'),
        (config(experiment="recipe: mlp, learning_rate: 1"), 'e.learning_rate: unknown setting; did you mean "lr"'),
        (config(experiment="recipe: mlp, seed: 1"), "write seeds: [0, 1] at the top level"),
        (config(experiment="recipie: mlp"), 'e.recipie: unknown setting; did you mean "recipe"?'),
        (config(experiment="recipe: mlp, epochs:3"), "put a space after the colon"),
        (config(experiment="recipe: Fast"), ':4: experiments.e.recipe: unknown recipe "Fast"; did you mean "fast"?'),
        (config(experiment="epochs: 1"), ":4: experiments.e.recipe: missing"),
        (config(experiment="recipe: mlp, dataset: dd"), 'dataset: "dd" is not under datasets; did you mean "d"?'),
        (config(experiment="recipe: mlp, model: lenet5"), 'unknown model "lenet5"; did you mean "lenet"?'),
        (config(experiment="recipe: mlp, model_args: {hiden: [3]}"), "model_args.hiden: unknown setting; did you"),
        (config(experiment="recipe: mlp, lr: fast"), "e.lr: found 'fast'; expected a number"),
        (config(experiment="recipe: mlp, lr: nan"), "e.lr: found 'nan'; expected a finite number"),
        (config(experiment="recipe: mlp, lr: "), "e.lr: found nothing; expected a number"),
        (config(experiment="recipe: mlp, epochs: null"), "e.epochs: "),
        (config(experiment="recipe: mlp, batch_size: 0"), "batch_size: found '0'; expected greater than 0"),
        (
            config(experiment="recipe: mlp, optimizer: adan"),
            "expected 'adam', 'adamw', 'sgd', 'muon', 'muon-sgd' or 'ridge'",
        ),
        (config(experiment="recipe: fast, optimizer: adam"), "e.optimizer: give lr too"),
        (config(experiment="recipe: fast, optimizer: muon-sgd"), "e.optimizer: it suits model strong alone"),
        (config(experiment="recipe: lenet, start_size: 0.5"), "e.start_size: lenet has one size"),
        (config("source: ."), "d.source: sabal would write into"),
        (config("source: photos/pets"), "d.source: there is no folder"),
        (config("source: mnist, size: 128x256"), "d.size: expected one side of a square"),
        (config("source: mnist, flip: both"), "d.flip: expected false, true"),
        (config("source: mnist, split: {test: 0.2}"), "split.test: mnist has test images of its own"),
        (config(experiment="recipe: mlp, model: net.py"), "e.model: expected a file and a class"),
        (config(experiment="recipe: mlp, model: 'net.py:Net'"), "e.model: there is no file"),
        (config(experiment="recipe: mlp, loss: focal"), 'e.loss: unknown loss "focal"'),
        (config(experiment="recipe: finetune, weights: w.pt"), "e.weights: expected pretrained, null or a .safe"),
        (config(experiment="recipe: probe, shift: 2"), "features are computed once"),
        (config(experiment="recipe: mlp, class_weights: yes"), "e.class_weights: expected balanced"),
        (config(experiment="recipe: mlp, class_weights: {ten: 2}"), 'has no class "ten"'),
        (config(rest="predict: {p: {source: ., experiment: ee}}"), 'p.experiment: "ee" is not under experiments'),
        (config(experiment="recipe: fashion-binary"), 'needs two classes, and dataset "d" has 10'),
        (config(experiment="recipe: fast, flip: true"), 'e.flip: dataset "d" is not marked as safe to mirror'),
        (config(experiment="recipe: fashion-dense, holdout: false"), "e.holdout: early stopping needs validation"),
        (config("source: mnist, split: {val: 0}", "recipe: fashion-dense"), "e.patience: early stopping needs"),
        (config("source: cifar-10"), ':2: datasets.d.source: unknown dataset "cifar-10", and there is no'),
        (config("source: cifar10, classes: [cat, dogs]"), 'unknown class "dogs"; did you mean "dog"?'),
        (config("source: cifar10, classes: [cat]"), "classes: a classifier needs two classes or more"),
        (config("source: cifar10, classes: [cat, cat]"), "classes: cat is listed twice"),
        (config("source: cifar10, classes: {a: [cat], b: [cat]}"), "classes: cat is listed twice"),
        (config("source: cifar10, classes: {a: [cat], b: dogs}"), 'unknown class "dogs"; did you mean "dog"?'),
        (config("source: cifar10, classes: {a: [cat, dog]}"), "classes: a classifier needs two classes or more"),
        (config("source: cifar10, classes: {a: [], b: dog}"), "d.classes: expected the classes to keep, like"),
        (config("source: mnist, exclude: [a]"), "d.exclude: mnist is built in, and has no names of files"),
        (config("source: mnist, group_from_name: '^a'"), "d.group_from_name: put round brackets around"),
        (config("source: mnist, group_from_name: '(a'"), "d.group_from_name: not a regular expression"),
        (config("source: a, labels: [config.yaml, b.csv]"), "d.labels.file: there is no file"),
        (config("source: a, labels: {file: config.yaml, group: g}, group_from_name: (a)"), "gives the groups too"),
        (config().replace("  e:", "\xa0\xa0e:"), ":4: character 1 is a no-break space"),
        (config("source:\xa0mnist"), ":2: character 14 is a no-break space"),
        (config(rest="seeds: [0]\xa0# one"), ":5: character 11 is a no-break space"),
        (config("source: mnist\u200b").encode("utf-16"), ":2: character 20 is a zero width space"),
        (config("source: mnist, split: {val: 15}"), "split.val: found '15'; expected less than 1"),
        (config(rest="  e: {recipe: fast}"), ":5: experiments.e: already given on line 4"),
        (config(rest="  ../x: {recipe: fast}"), ":5: experiments.../x: a name becomes a folder"),
        (config(rest="seeds: 3"), ":5: seeds: found '3'; expected a list"),
        (config(rest="seeds: [1, 1]"), "seeds: 1 is listed twice"),
        (config(rest="\tf: {recipe: fast}"), "use spaces, not tabs"),
        (config(rest="seeds: [1, 2"), ":5: not valid YAML"),
        (config(rest="seeds: &a [*a]"), "contains itself"),
        (config(rest="# café").encode("cp1252"), "save it as plain text in UTF-8"),
        ("datasets: {d: {source: mnist}}", "experiments: missing"),
        ("", "expected the sections"),
        (grid("lr: [0.1, fast]"), ":4: experiments.e.grid.lr: found 'fast'; expected a number"),
        (grid("lr: 0.1"), "e.grid: expected a list of values to try for lr"),
        (grid("lr: [0.001, 1e-3]"), "a value of lr is listed twice"),
        (grid("epoch: [1, 2]"), 'did you mean "epochs"?'),
        (grid("hidden: [[1], [2]]"), "is model_args.hidden"),
        (grid("model_args.hiden: [[1]]"), "e.grid.model_args.hiden: unknown setting"),
        (grid("seed: [1, 2]"), "write seeds: [0, 1] at the top level"),
        (grid("model: [mlp, 'net.py:Net']"), "e.grid.model: there is no file"),
        (
            grid(f"lr: {list(range(1, 101))}, epochs: {list(range(1, 101))}"),
            "has 10,000 runs, and sabal's limit is 5,000",
        ),
        (config(experiment="recipe: mlp, holdout: no, grid: {lr: [1]}"), "e.holdout: a grid is judged on validation"),
        (config("source: mnist, split: {val: 0}", "recipe: mlp, grid: {lr: [1]}"), "no validation images to judge"),
        (config(experiment="recipe: mlp, folds: 1"), "e.folds: found '1'; expected greater than or equal to 2"),
        (config(rest="select_by: test_accuracy"), 'select_by: unknown score "test_accuracy"; did you mean "accuracy"'),
        (config(rest="baseline: ee"), ':5: baseline: "ee" is not under experiments; did you mean "e"?'),
    ],
)
def test_mistake_names_its_place_and_the_fix(load, text, message):
    with pytest.raises(SabalError) as error:
        load(text)
    assert str(error.value).startswith("config.yaml") and message in str(error.value)
    assert "\n" not in str(error.value)


def test_values_mean_what_was_typed(load):
    study = load(
        "datasets:\n  no: {source: mnist, classes: [7, '1']}\n"
        "experiments:\n  007: &base {recipe: mlp, lr: 1e-3, softmax: yes, dataset: no, batch_size: 010}\n"
        "  more: {<<: *base, lr: 2E-2, model_args: {hidden: [8, 4]}}\n"
    )
    assert list(study.pairs()) == [("no", "007"), ("no", "more")]
    assert study.packing("no").classes == ["1", "7"]
    first, second = settings_of(study, "007"), settings_of(study, "more")
    assert (first.lr, first.softmax, first.batch_size) == (0.001, True, 10)
    assert (second.lr, second.softmax, second.model_args["hidden"]) == (0.02, True, [8, 4])


def test_odd_spaces_may_stand_in_names_quotes_and_comments(load):
    study = load(config("source: 'http://a/b', classes: [a\xa0b, '\xa0c']", rest="# note:\xa0this"))
    assert study.packing("d").classes == ["a\xa0b", "\xa0c"]


def test_each_setting_that_chooses_images_reaches_the_key_of_the_packed_data(load):
    settings = ["", "exclude: drafts", "group_from_name: (.)", "classes: [a, b]", "classes: {a: b, b: a}"]
    settings += ["labels: config.yaml", "labels: {file: config.yaml, label: 2}"]
    keys = {key_of(load(config(f"source: 'http://a/b', {each}")).packing("d")) for each in settings}
    assert len(keys) == len(settings)


@pytest.mark.parametrize("widths", ["model_args.hidden: [[8], [4, 4]]", "model_args: {hidden: [[8], [4, 4]]}"])
def test_grid_tries_every_combination_and_keeps_the_other_settings(load, widths):
    experiment = f"recipe: mlp, lr: 1, model_args: {{kernel: 5}}, grid: {{lr: [1e-3, 0.1], {widths}, patience: [null]}}"
    study = load(config(experiment=experiment))
    found = [study.settings(trial) for trial in study.trials["e"]]
    assert [(each.lr, each.model_args["hidden"]) for each in found] == list(product([0.001, 0.1], [[8], [4, 4]]))
    assert all(each.model_args["kernel"] == 5 and each.holdout and each.patience is None for each in found)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_saved_on_windows_reads_the_same(load, encoding):
    text = config(rest="  café: {recipe: fast}\n")
    assert load(text.replace("\n", "\r\n").encode(encoding)).config == load(text).config


def test_another_model_or_early_stopping_holds_validation_data_out(load):
    assert not settings_of(load(config())).holdout
    assert settings_of(load(config(experiment="recipe: mlp, model: lenet"))).holdout
    assert settings_of(load(config(experiment="recipe: mlp, patience: 2"))).holdout


def test_mirror_comes_from_command_line_then_config_then_environment(load, monkeypatch, tmp_path):
    monkeypatch.setenv("SABAL_MIRROR", "/environment")
    assert load(config()).config.mirror == "/environment"
    assert load(config(rest="mirror: near"), mirror="/line").config.mirror == "/line"
    study = load(config(rest="mirror: near"))
    assert study.locate(study.config.mirror) == str(tmp_path / "near")


@given(st.integers(0, 200), st.integers(0, 6), st.text("ab1 \n\t:-{}[],#&*!?|>'\"~", max_size=4))
def test_damaged_config_never_gives_a_traceback(tmp_path_factory, position, removed, inserted):
    text = config("source: mnist, classes: [1, 2], split: {val: 0.1}", "recipe: mlp, model_args: {hidden: [2]}")
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    position %= len(text)
    path.write_text(text[:position] + inserted + text[position + removed :])
    try:
        assert Study.load(path).config.experiments
    except SabalError as error:
        assert str(error).startswith("damaged.yaml")
