"""Image files of every kind that people bring."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from sources import encoded, image_of, named, packed, write

from sabal.data.images.choosing import usual_size
from sabal.data.images.decoding import Preparation, decode, glance
from sabal.data.images.planes import Unreadable
from sabal.errors import SabalError
from sabal.records.datasets import PixelFormat

pillow_heif.register_heif_opener()
ROWS, COLUMNS = np.mgrid[:48, :64]
PICTURE = np.dstack([ROWS * 5, COLUMNS * 4, 220 - ROWS - COLUMNS]).astype(np.uint8)


WHOLE_RANGE = PixelFormat({"integer": [(0, 65535)] * 3})


def seen(content, height=48, width=64, channels=3):
    return decode(content, Preparation(height, width, channels)).pixels.astype(int)


def close(found, expected, within=4):
    return np.abs(found - np.asarray(expected, int).reshape(-1, *np.shape(found)[1:])).mean() <= within


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff", "bmp", "webp", "gif", "ppm", "heif", "avif"])
def test_format_is_read_at_any_size(kind):
    assert close(seen(encoded(PICTURE, kind)), PICTURE)
    assert close(seen(encoded(PICTURE, kind), 6, 8), PICTURE.reshape(6, 8, 8, 8, 3).mean((1, 3)))


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_resizing_is_antialiased(kind):
    stripes = (np.indices((301, 403))[1] % 2 * 255).astype(np.uint8)
    assert np.abs(seen(encoded(stripes, kind), 20, 30, 1)[:, :-1] - 127).max() < 12  # JPEG pads the last column


@pytest.mark.parametrize("size", [(48, 64), (20, 20)])
@pytest.mark.parametrize("picture", [PICTURE, PICTURE[..., 0]])
def test_small_png_comes_out_as_any_other_lossless_file(picture, size):
    for channels in (1, 3):
        assert np.array_equal(*(seen(encoded(picture, kind), *size, channels) for kind in ("png", "bmp")))
    for cut in range(20, len(encoded(picture)) - 30, 17):
        with pytest.raises(Unreadable):
            seen(encoded(picture)[:cut])


def test_usual_size():
    assert usual_size([(28, 28)] * 3 + [(500, 100)]) == (28, 28)
    assert usual_size([(3000, 4000)] * 3 + [(4000, 3000)]) == (224, 299)
    assert usual_size([(300, 600), (400, 800), (500, 1100)]) == (224, 448)
    assert usual_size([(100, 100_000)]) == (1, 896)


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff", "webp", "heif", "deep"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_comes_out_upright(kind, orientation):
    turned = PICTURE.swapaxes(0, 1)
    stored = [
        PICTURE,
        PICTURE[:, ::-1],
        PICTURE[::-1, ::-1],
        PICTURE[::-1],
        turned,
        turned[::-1],
        turned[::-1, ::-1],
        turned[:, ::-1],
    ]
    exif = Image.Exif()
    exif[0x0112] = orientation
    if kind == "deep":
        content = tiff(stored[orientation - 1].astype(np.uint16) * 257, extratags=[(0x0112, "H", 1, orientation)])
    else:
        content = encoded(stored[orientation - 1], kind, exif=exif.tobytes())
    image = decode(content, Preparation(24, 32, 3, WHOLE_RANGE))
    assert glance(content).size == (48, 64) and close(image.pixels.astype(int), PICTURE[::2, ::2], 6)


def test_mixed_modes_get_one_layout_even_if_one_file_in_many_is_in_colour(tmp_path):
    root = write(tmp_path / "photos", named("a", "b", count=100), shape=(8, 8))
    grey = Image.fromarray(PICTURE).convert("L")
    write(root, {"a/palette.gif": encoded(grey, "gif"), "a/bits.png": encoded(grey.convert("1"))})
    assert packed(root, size=[48, 64]).images.shape[3] == 1
    colour = {f"a/{mode}.tif": encoded(Image.fromarray(PICTURE).convert(mode), "tiff") for mode in ("CMYK", "LAB")}
    colour["a/P.png"] = encoded(Image.fromarray(PICTURE).quantize())
    data = packed(write(root, colour), size=[48, 64])
    assert all(close(image_of(data, file), PICTURE) for file in colour)
    assert close(image_of(data, "a/palette.gif"), grey.convert("RGB"), 0)


def test_transparency_is_blended_onto_mid_grey():
    front = Image.fromarray(np.array([[[255, 0, 0, 255], [0, 255, 0, 0], [0, 0, 0, 128]]], np.uint8))
    expected = [[[255, 0, 0], [128, 128, 128], [64, 64, 64]]]
    for content in (
        encoded(front),
        encoded(front.quantize()),
        imagecodecs.png_encode(np.array(front, np.uint16) * 257),
    ):
        assert close(seen(content, 1, 3), expected, 0.5)
    assert seen(encoded(np.array([[0, 200]], np.uint8), transparency=0), 1, 2, 1).ravel().tolist() == [128, 200]


def tiff(array, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, array, photometric="rgb" if array.ndim == 3 else "minisblack", **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("white", "dtype", "channels", "save"),
    [
        (65535, np.uint16, (), encoded),
        (4095, np.uint16, (), encoded),
        (4095, np.uint16, (), lambda array: encoded(array, "ppm")),
        (4095, ">u2", (), tiff),
        (4095, np.uint16, (3,), imagecodecs.png_encode),
        (4095, np.uint16, (3,), lambda array: tiff(array, compression="lzw")),
        (4095, np.uint16, (3,), lambda array: tiff(np.moveaxis(array, 2, 0), planarconfig="separate")),
        (1, np.float32, (), tiff),
        (1024, np.float64, (3,), tiff),
    ],
)
def test_deep_images_are_scaled_by_one_rule(tmp_path, white, dtype, channels, save):
    shares = {f"{'ab'[n % 2]}/{n}.tif": (n + 1) / 61 for n in range(60)}
    files = {name: save(np.full((5, 6, *channels), share * white).astype(dtype)) for name, share in shares.items()}
    data = packed(write(tmp_path / "scans", files), size=[5, 6])
    assert list(data.record.format.scales.values()) == [[(0, white)] * data.record.shape[2]]
    assert all(
        close(image_of(data, name), np.full(data.record.shape, 255 * share), 1) for name, share in shares.items()
    )


def test_negative_values_and_gaps_are_kept_apart_from_bright_ones():
    assert seen(tiff(np.array([[-1000, 0, 3000]], np.int16)), 1, 3, 1).ravel().tolist() == [1, 64, 251]
    assert seen(tiff(np.array([[np.nan, 0.5, 1, 0]], np.float32)), 1, 4, 1).ravel().tolist() == [0, 128, 255, 0]


@pytest.mark.parametrize("kind", ["tiff", "gif"])
def test_first_of_several_frames_is_used_and_noted(tmp_path, kind):
    content = encoded(PICTURE, kind, save_all=True, append_images=[Image.fromarray(255 - PICTURE)])
    data = packed(write(write(tmp_path / "photos", named("a", "b")), {f"a/x.{kind}": content}), size=[48, 64])
    assert close(image_of(data, f"a/x.{kind}"), PICTURE) and "first of several" in data.manifest[f"a/x.{kind}"]["note"]


def test_unreadable_files_are_left_out_and_named_up_to_five_percent(tmp_path):
    root = write(tmp_path / "photos", named("a", "b", count=48))
    clean = packed(root)
    jpeg, png = encoded(PICTURE, "jpeg", quality=95), encoded(PICTURE)
    bad = {"a/cut.jpg": jpeg[:-200], "a/cut.png": png[:100], "a/empty.jpg": b"", "b/page.jpg": b"<html>"}
    bad["b/text.png"] = b"text"
    write(root, bad)
    data = packed(root)
    for file in bad:
        assert data.manifest[file]["split"] == "skipped" and data.manifest[file]["note"] and file in data.notes
    assert data.record.content_key == clean.record.content_key  # so nothing is trained again
    with pytest.raises(SabalError, match=r"6 of its 102 files cannot be read.*a/cut.jpg"):
        packed(write(root, {"b/more.jpg": b"x"}))


def test_too_many_pixels_are_refused_from_the_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 16_000, 16_000, 8, 0, 0, 0, 0)
    content = encoded(PICTURE)
    with pytest.raises(Unreadable, match="more than 250,000,000 pixels"):
        seen(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
