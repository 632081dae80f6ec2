"""The built-in datasets."""

from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from sabal.project import PROJECT


class Part(NamedTuple):
    """One file's content once it is unpacked, so that a copy compressed anew is recognised too."""

    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class BuiltIn:
    layout: Literal["idx", "cifar"]
    hosts: tuple[str, ...]  # none: it ships with sabal
    files: dict[str, tuple[Part, ...]]  # by official name
    classes: tuple[str, ...]
    shape: tuple[int, int, int]  # height, width, channels
    train_per_class: int
    val: float  # the share of the training images that is held out by default
    flip: bool  # whether a mirrored image keeps its label
    credit: str

    @property
    def parts(self) -> list[Part]:
        return [part for parts in self.files.values() for part in parts]


def _idx_files(train: int, test: int, *hashes: str) -> dict[str, tuple[Part, ...]]:
    sizes = {
        "train-images-idx3-ubyte": 16 + train * 784,
        "train-labels-idx1-ubyte": 8 + train,
        "t10k-images-idx3-ubyte": 16 + test * 784,
        "t10k-labels-idx1-ubyte": 8 + test,
    }
    return {f"{name}.gz": (Part(name, sizes[name], sha),) for name, sha in zip(sizes, hashes, strict=True)}


_CLOTHES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
_FASHION_CREDIT = "Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research; MIT licence)"
_CIFAR_BATCHES = {
    "data_batch_1.bin": "cee916563c9f80d84e3cc88e17fdc0941787f1244f00a67874d45b261883ada5",
    "data_batch_2.bin": "a591ca11fa1708a91ee40f54b3da4784ccd871ecf2137de63f51ada8b3fa57ed",
    "data_batch_3.bin": "bbe8596564c0f86427f876058170b84dac6670ddf06d79402899d93ceea26f67",
    "data_batch_4.bin": "014e562d6e23c72197cc727519169a60359f5eccd8945ad5a09d710285ff4e48",
    "data_batch_5.bin": "755304fc0b379caeae8c14f0dac912fbc7d6cd469eb67a1029a08a39453a9add",
    "test_batch.bin": "8e2eb146ae340b09e24670f29cabc6326dba54da8789dab6768acf480273f65b",
}

CATALOGUE = {
    "mnist": BuiltIn(
        layout="idx",
        hosts=("https://ossci-datasets.s3.amazonaws.com/mnist", "http://yann.lecun.com/exdb/mnist"),
        files=_idx_files(
            60_000,
            10_000,
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ),
        classes=tuple("0123456789"),
        shape=(28, 28, 1),
        train_per_class=6000,
        val=0.1,
        flip=False,
        credit="MNIST (LeCun, Cortes and Burges)",
    ),
    "fashion-mnist": BuiltIn(
        layout="idx",
        hosts=(
            "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        ),
        files=_idx_files(
            60_000,
            10_000,
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
        classes=_CLOTHES,
        shape=(28, 28, 1),
        train_per_class=6000,
        val=1 / 6,  # 50,000 and 10,000, as in the source of fashion-dense
        flip=True,
        credit=_FASHION_CREDIT,
    ),
    "cifar10": BuiltIn(
        layout="cifar",
        hosts=("https://www.cs.toronto.edu/~kriz",),
        files={"cifar-10-binary.tar.gz": tuple(Part(name, 30_730_000, sha) for name, sha in _CIFAR_BATCHES.items())},
        classes=("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        shape=(32, 32, 3),
        train_per_class=5000,
        val=0.1,
        flip=True,
        credit="CIFAR-10 (Krizhevsky, Nair and Hinton)",
    ),
    "fashion-sample": BuiltIn(
        layout="idx",
        hosts=(),
        files=_idx_files(
            6500,
            2000,
            "88ffb309cb9b7fa3829a93f84cca88d4572896177618ce2c5febd1d398927f92",
            "1c48c3eb1e904ee8381c82021bc613315d842bb2dac2f0b4b98c18084c199d63",
            "15a92dd1e9b16ea361928086e77df4dfa890c255c00b5a8c8162c1040ce8eef1",
            "234596aeb6eb48133ec99a62541f90bc0728c9559a681f1e0638037462458f2c",
        ),
        classes=_CLOTHES,
        shape=(28, 28, 1),
        train_per_class=650,
        val=2 / 13,  # 5,500 and 1,000
        flip=True,
        credit=f"A subset of {_FASHION_CREDIT}",
    ),
}


def hosts_of(dataset: str, mirror: str | None) -> list[str]:
    if not CATALOGUE[dataset].hosts:
        return [str(PROJECT / "sample" / dataset)]
    return [f"{mirror.rstrip('/')}/{dataset}"] if mirror else list(CATALOGUE[dataset].hosts)


def archive_name(url: str) -> str:
    """For what is downloaded from any other address."""
    return "download.npz" if urlsplit(url).path.lower().endswith(".npz") else "download.archive"
