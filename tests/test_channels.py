"""Tiles, stacks and scans: any number of channels, each on a scale that outliers do not move."""

import io
import json
import resource
import subprocess
import sys

import imagecodecs
import numpy as np
import onnxruntime
import pydicom
import pytest
import safetensors.torch
import tifffile
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from sources import column, encoded, image_of, packed, photographs, write
from studies import read_csv, run_here
from studies import sabal as command

import sabal
from sabal.data.images.decoding import Preparation, decode
from sabal.data.images.planes import Planes
from sabal.data.images.scales import extent_of, scales_for, to_eight_bits
from sabal.errors import SabalError
from sabal.models.networks import library
from sabal.models.networks.pretrained import load_into


def tiff(array, **options):
    tifffile.imwrite(buffer := io.BytesIO(), array, **options)
    return buffer.getvalue()


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def dicom(array, patient="Doe^Jane", compressed=False, **header):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.CTImageStorage
    file.set_pixel_data(array, header.pop("PhotometricInterpretation", "MONOCHROME2"), header.pop("BitsStored", 16))
    file.update({"PatientID": patient, "PatientName": patient} | header)
    if compressed:
        file.file_meta.TransferSyntaxUID, encode = compressed
        file.PixelData = pydicom.encaps.encapsulate([bytes(encode(array))])
    file.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def folder_of(root, arrays, save, suffix="tif"):
    return write(root, {f"{'ab'[n % 2]}/{n}.{suffix}": save(array) for n, array in enumerate(arrays)})


def likeness(found, expected):
    """The least correlation of any channel."""
    pairs = zip(np.moveaxis(found, 2, 0), np.moveaxis(np.atleast_3d(expected), 2, 0), strict=True)
    return min(np.corrcoef(one.ravel(), other.ravel())[0, 1] for one, other in pairs)


def first(array):
    return np.moveaxis(array, 2, 0)


GREY = {"photometric": "minisblack"}
WAYS = {
    "bands": (13, lambda array: tiff(array, **GREY, planarconfig="contig")),
    "separate bands": (64, lambda array: tiff(first(array), **GREY, planarconfig="separate", compression="zlib")),
    "two bands": (2, lambda array: tiff(array, **GREY, extrasamples=["unspecified"])),
    "three bands": (3, lambda array: tiff(array, **GREY, planarconfig="contig")),
    "colour and infrared": (4, lambda array: tiff(array, photometric="rgb", extrasamples=["unspecified"])),
    "ImageJ": (3, lambda array: tiff(first(array), imagej=True, metadata={"axes": "CYX"})),
    "OME": (5, lambda array: tiff(first(array), ome=True, metadata={"axes": "CYX"})),
    "plain array": (6, tiff),
    "plain array, channels first": (6, lambda array: tiff(first(array))),
    "npy": (4, npy),
    "npy, channels first": (2, lambda array: npy(first(array))),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_deep", [False, True])
def test_every_channel_is_read_on_its_own_scale(tmp_path, way, is_deep):
    channels, save = WAYS[way]
    arrays = photographs(10, (20, 24, channels))
    gains, offsets = np.resize([1, 100, 16], channels), np.resize([0, 0, 30_000, 100], channels)
    stored = (arrays * gains + offsets).astype(np.uint16) if is_deep else arrays
    data = packed(folder_of(tmp_path / "tiles", stored, save, "npy" if "npy" in way else "tif"))
    found = data.images[[int(file[2:-4]) == 3 for file in data.files()]][0]
    assert data.record.shape == [20, 24, channels] and likeness(found, arrays[3]) > 0.999
    assert np.ptp(data.images, axis=(0, 1, 2)).min() > 128 if is_deep else np.array_equal(found, arrays[3])


def test_fourth_channel_of_an_npz_is_not_transparency(tmp_path):
    arrays = photographs(20, (8, 8, 4))
    np.savez(tmp_path / "set.npz", images=arrays, labels=np.arange(20) % 2)
    assert np.array_equal(image_of(packed(tmp_path / "set.npz"), "images/7"), arrays[7])


@pytest.mark.parametrize(("axes", "said"), [("ZCYX", "depths"), ("TCYX", "times")])
def test_first_depth_or_time_is_taken_and_said(tmp_path, axes, said):
    arrays = photographs(10, (16, 16, 2))
    stacks = [np.stack([first(array), 0 * first(array), 0 * first(array)]) for array in arrays]
    data = packed(folder_of(tmp_path / "cells", stacks, lambda each: tiff(each, imagej=True, metadata={"axes": axes})))
    assert np.array_equal(image_of(data, "b/1.tif"), arrays[1])
    assert f"In 10 images, the first of several {said} was taken" in data.notes and said in " ".join(data.record.notes)


def test_chosen_channels_come_in_the_order_given(tmp_path):
    arrays = photographs(10, (8, 8, 100))
    root = folder_of(tmp_path / "tiles", arrays, npy, "npy")
    assert np.array_equal(image_of(packed(root, channels=[99, 2]), "a/4.npy"), arrays[4][..., [99, 2]])
    with pytest.raises(SabalError, match="100 channels, and sabal's limit is 64; choose some with channels:"):
        packed(root)
    with pytest.raises(SabalError, match="100 channels, counted from 0, and so no 100"):
        packed(root, channels=[100])
    green = packed(folder_of(tmp_path / "photos", arrays[..., :3], encoded, "png"), channels=[1])
    assert np.array_equal(image_of(green, "a/4.png"), arrays[4][..., [1]])


def test_file_with_other_channels_or_unknown_axes_is_left_out_by_name(tmp_path):
    root = folder_of(tmp_path / "tiles", photographs(40, (8, 8, 13)), npy, "npy")
    data = packed(write(root, {"a/less.npy": npy(np.ones((8, 8, 12))), "a/cube.npy": npy(np.ones((8, 8, 8)))}))
    assert "another number of channels (12, not 13)" in data.manifest["a/less.npy"]["note"]
    assert "either end could be the channels" in data.manifest["a/cube.npy"]["note"] and len(data.images) == 40


@pytest.mark.parametrize(
    ("marker", "declared"), [(-9999, True), (-9999, False), (-3.4e38, False), (np.nan, False), (np.inf, False)]
)
@pytest.mark.parametrize("marked", [np.s_[0, :4, :4], np.s_[:, :, :9], np.s_[0], np.s_[:, 3, 3]])
def test_no_data_takes_no_contrast_from_the_rest(tmp_path, marker, declared, marked):
    arrays = photographs(20, (16, 16, 1))[..., 0].astype(np.float32) / 255
    holed = arrays.copy()
    holed[marked] = marker
    tags = [(42113, "s", 0, "-9999", True)] * declared
    data = packed(folder_of(tmp_path / "tiles", holed, lambda array: tiff(array, extratags=tags)))
    assert likeness(image_of(data, "b/1.tif")[4:, 9:], arrays[1, 4:, 9:]) > 0.999 and np.ptp(data.images) > 180
    assert ("values beyond the scale were clipped" in data.notes) == (np.isfinite(marker) and not declared)


@given(
    st.sampled_from([1e-6, 1.0, 37.0, 1e6]),
    st.sampled_from([0, -300, 1000]),
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 255), st.sampled_from([-1e4, 1e4, 1e9])), max_size=3),
)
def test_scale_keeps_contrast_in_any_units_despite_hot_pixels(gain, offset, hot):
    clean = photographs(12, (16, 16, 1))
    arrays = (clean + np.float32(offset)) * np.float32(gain)
    for image, pixel, value in hot:
        arrays[image].flat[pixel] = value * gain
    scales = scales_for([extent_of(Planes.of(array)) for array in arrays], "float")
    scaled = [to_eight_bits(Planes.of(array), scales) for array in arrays]
    assert sum(each.clipped for each in scaled) == len({each[:2] for each in hot})
    assert np.median([each.pixels.std() for each in scaled]) > 0.6 * np.median(clean.std((1, 2, 3)))


def test_sparse_bright_spots_keep_their_brightness():
    random = np.random.default_rng(0)
    arrays = random.poisson(100, (10, 128, 128)).astype(np.uint16)
    arrays[:, :5, :5] = random.integers(1000, 4000, (10, 5, 5))
    assert scales_for([extent_of(Planes.of(array)) for array in arrays], "integer") == [(0, 4095)]


LOSSLESS = (pydicom.uid.JPEGLosslessSV1, lambda array: imagecodecs.jpeg8_encode(array, lossless=True, bitspersample=16))


def test_scans_of_one_scene_agree_however_they_are_stored(tmp_path):
    arrays = photographs(20, (16, 16, 1))[..., 0].astype(np.uint16) * 8
    scene = arrays[0]
    others = {
        "rescaled": dicom((scene + 1024) // 2, RescaleSlope=2, RescaleIntercept=-1024),
        "inverted": dicom(4095 - scene, BitsStored=12, PhotometricInterpretation="MONOCHROME1"),
        "signed": dicom(scene.astype(np.int16)),
        "lossless": dicom(scene, compressed=LOSSLESS),
        "jpeg-ls": dicom(scene, compressed=(pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode)),
    }
    root = write(
        folder_of(tmp_path / "scans", arrays, dicom, "dcm"), {f"a/{n}.dcm": each for n, each in others.items()}
    )
    data = packed(root)
    assert likeness(image_of(data, "a/0.dcm"), scene) > 0.999
    assert all(np.array_equal(image_of(data, f"a/{name}.dcm"), image_of(data, "a/0.dcm")) for name in others)


def test_patient_stays_on_one_side_and_is_named_nowhere(tmp_path):
    arrays = photographs(60, (16, 16, 1))[..., 0].astype(np.uint16)
    files = {f"{'ab'[n % 2]}/{n}.dcm": dicom(array, f"Doe{n % 20}") for n, array in enumerate(arrays)}
    write(tmp_path / "scans", files | {"a/cut.dcm": dicom(arrays[0], "Doe")[:-99]})
    run_here(tmp_path, "datasets: {d: {source: scans}}\nexperiments: {e: {recipe: mlp, epochs: 1}}")
    sides = column(packed(tmp_path / "scans"), "split")
    assert len({(n % 20, sides[file]) for n, file in enumerate(files)}) == 20 and "test" in sides.values()
    written = [file for file in tmp_path.rglob("*.*") if file.is_file() and file.suffix not in (".dcm", ".html")]
    assert not [file for file in written if b"Doe1" in file.read_bytes()]
    assert ">Doe" not in (tmp_path / "results/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("shape", "said"), [((20_000, 20_000), "250,000,000 pixels"), ((900, 900, 3000), "3,000 channels")]
)
def test_image_past_a_limit_is_refused_within_little_memory(tmp_path, shape, said):
    tile = tiff(np.zeros((16, 16, *shape[2:]), np.uint16), **GREY, planarconfig="contig", metadata=None)
    (tmp_path / "huge.tif").write_bytes(tile)
    with tifffile.TiffFile(tmp_path / "huge.tif", mode="r+b") as file:
        for tag, side in zip(("ImageLength", "ImageWidth"), shape, strict=False):
            file.pages.first.tags[tag].overwrite(side)
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    script = """if True:
        import sys, pathlib
        from sabal.data.images.decoding import Preparation, decode
        for file in sys.argv[1:]:
            try: decode(pathlib.Path(file).read_bytes(), Preparation(8, 8, 1))
            except Exception as error: print(error)"""
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "huge.tif", tmp_path / "huge.npy"],
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20)),
    )
    assert output.count(said) == 2


def test_stack_is_resized_as_each_of_its_channels_would_be():
    array = photographs(1, (50, 70, 5))[0]
    planes = [decode(encoded(plane), Preparation(16, 20, 1)).pixels for plane in first(array)]
    assert np.array_equal(decode(npy(array), Preparation(16, 20, 5)).pixels, np.dstack(planes))


def test_classes_that_differ_in_one_of_thirteen_bands_are_learnt_and_predicted_alike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    arrays = photographs(120, (32, 32, 13)).astype(np.uint16) * 10
    arrays[1::2, ..., 9] += 1500
    folder_of(tmp_path / "tiles", arrays, WAYS["bands"][1])
    write(tmp_path, {"start.safetensors": safetensors.torch.save(timm.create_model("test_resnet").state_dict())})
    start = {"model": "test_resnet", "weights": "start.safetensors"}
    experiments = {
        "fast": {"recipe": "fast", "epochs": 20},
        "probe": {"recipe": "probe", **start},
        "finetune": {"recipe": "finetune", "lr": 0.005, "epochs": 15, **start},
    }
    study = run_here(tmp_path, json.dumps({"datasets": {"d": {"source": "tiles"}}, "experiments": experiments}))
    assert "Pictures show channels 0, 1, 2" in (tmp_path / "results/report.html").read_text("utf-8")
    for row in study.summary():
        assert float(row["test_accuracy"]) > 0.8, row["experiment"]
        model = sabal.load(row["experiment"])
        tested = read_csv(tmp_path / row["run_dir"] / "predictions.csv")
        files, confidences = [f"tiles/{each['file']}" for each in tested], [float(t["confidence"]) for t in tested]
        assert [each.confidence for each in model.predict(files)] == pytest.approx(confidences, abs=1e-5)
    command("export", row["experiment"], "model.onnx")
    [found] = onnxruntime.InferenceSession("model.onnx").run(
        None, {"images": np.stack(list(map(model.prepare, files)))}
    )
    assert found.max(1) == pytest.approx(confidences, abs=1e-4)


def test_torchvisions_first_filters_are_spread_over_the_channels(tmp_path):
    original = torchvision.models.squeezenet1_1()
    safetensors.torch.save_model(original, file := tmp_path / "start.safetensors")
    network = library.create("torchvision/squeezenet1_1", (6, 32, 32), 2, {})
    load_into(network, "torchvision/squeezenet1_1", file)
    images = torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(network.features(images.repeat(1, 2, 1, 1)), original.features(images))


def test_image_unlike_the_training_images_gets_a_note_or_no_answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrays = photographs(20, (16, 16, 3))
    deep = arrays.astype(np.uint16) * 16
    folder_of(tmp_path / "deep", deep, tiff)
    run_here(tmp_path, "datasets: {d: {source: deep}}\nexperiments: {e: {recipe: mlp, epochs: 1}}")
    expected = {
        "alike.tif": (tiff(deep[0]), ""),
        "plain.png": (encoded(arrays[0]), "it has 8 bits, and the training images had more"),
        "grey.tif": (tiff(deep[0, ..., 0]), "it is grey, and the training images were in colour"),
        "greyed.tif": (tiff(deep[0][..., [0, 0, 0]]), "it is grey"),
        "bright.tif": (tiff(deep[0] * 8), "values beyond the scale were clipped"),
        "faint.tif": (tiff(deep[0] // 64), "fewer than 8 grey levels"),
        "float.tif": (tiff(deep[0].astype(np.float32), photometric="rgb"), "its scale is unknown"),
        "bands.npy": (npy(np.ones((16, 16, 4), np.uint16)), "another number of channels (4, not 3)"),
    }
    write(tmp_path / "new", {name: content for name, (content, _) in expected.items()})
    for each in sabal.load("e").predict("new"):
        note = expected[name := each.file.removeprefix("new/")][1]
        assert note in each.note and bool(each.note) == bool(note)
        assert (each.predicted is None) == (name in ("float.tif", "bands.npy"))
    assert "Of 8 images, 2 got no answer and 5 have a note" in command("predict", "e", "new", succeeds=False)
