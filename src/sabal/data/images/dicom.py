"""DICOM files. Their headers name patients, so no text of theirs leaves this module, in an error or otherwise."""

import hashlib
import io
import logging
from dataclasses import replace

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from sabal.data.images.planes import FIRST_FRAME, Planes, Unreadable, require_within_limits
from sabal.records.datasets import INTEGER

_FOR_IMAGECODECS = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGLSNearLossless)


def read_dicom(content: bytes) -> Planes:
    try:
        return _read(pydicom.dcmread(io.BytesIO(content)))
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # whose words may quote the header
        raise Unreadable(f"damaged, or compressed in a way that sabal cannot read ({type(error).__name__})") from None


def _read(file: pydicom.Dataset) -> Planes:
    if "Rows" not in file:
        raise Unreadable("a DICOM file without an image")
    require_within_limits(file.Rows, file.Columns, file.SamplesPerPixel, 1, chooses_channels=False)
    stored = pixel_array(file, index=0)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        planes = Planes.of(apply_color_lut(stored, file))
    else:
        values = apply_modality_lut(stored, file)
        if file.PhotometricInterpretation == "MONOCHROME1":  # in which the least value is white
            least = -(2 ** (file.BitsStored - 1)) if file.PixelRepresentation else 0
            ends = apply_modality_lut(np.array([least, least + 2**file.BitsStored - 1]), file)
            values = float(ends.sum()) - values.astype(np.float32)
        if stored.dtype == np.uint8 and values.min() >= 0 and values.max() <= 255:
            planes = Planes.of(values.round().astype(np.uint8))
        else:
            # Rescaled or not, the files of one dataset are in the same units, and so share a scale.
            measured = np.where(stored == file.get("PixelPaddingValue"), np.nan, values.astype(np.float32))
            planes = Planes(np.atleast_3d(measured), INTEGER)
    patient = str(file.get("PatientID") or "").strip()
    return replace(
        planes,
        note=FIRST_FRAME if int(file.get("NumberOfFrames") or 1) > 1 else "",
        patient=patient and hashlib.sha256(patient.encode()).hexdigest(),
    )


# What follows is a plugin for pydicom, which has no decoder of its own for the lossless JPEGs of many scanners.
def is_available(syntax: str) -> bool:
    return syntax in _FOR_IMAGECODECS


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    is_ls = runner.transfer_syntax in uid.JPEGLSTransferSyntaxes
    values = imagecodecs.jpegls_decode(frame) if is_ls else imagecodecs.jpeg_decode(frame)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    runner.set_option("planar_configuration", 0)
    return values.tobytes()


for _syntax in _FOR_IMAGECODECS:
    get_decoder(_syntax).add_plugin("imagecodecs", (__name__, "decode_frame"))
logging.getLogger("pydicom").setLevel(logging.CRITICAL)
