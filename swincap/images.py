"""Bytes to pixels: any ordinary picture, upright and in sRGB, as a viewer shows it."""

import contextlib
import functools
import io
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from swincap.errors import (
    BrokenImageError,
    ImageError,
    ImageTooLargeError,
    UnsupportedFormatError,
)
from swincap.formats.jpeg import MAX_JPEG_SCANS, Jpeg
from swincap.formats.png import without_troublesome_chunks
from swincap.formats.raw import RAW_SIGNATURE, RAW_SUFFIXES, Raw
from swincap.formats.tiff import open_tiff

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image
Pixels: TypeAlias = NDArray[np.uint8]

MAX_BYTES = 64 * 2**20
MAX_RAW_BYTES = 256 * 2**20  # of a file on disk that is named as a RAW one
MAX_JPEG_PIXELS = 250_000_000  # a JPEG decodes at reduced scale, so it may be larger
MAX_PIXELS = 64_000_000
MAX_SIDE = 100_000  # each row costs memory of its own, however narrow
MAX_KEPT_PIXELS = 4_000_000  # of `Photo.picture`: an A4 page at 200 dpi, in 12 MB

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .gif .bmp .tif .tiff .avif .heic .heif "
    ".hif .jp2 .j2k .jpf".split()
)

# Pillow's name for each format, and how its files start. Left to choose for itself, Pillow
# would also hand EPS files to Ghostscript.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "RAW": RAW_SIGNATURE,
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "JXL": rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a",
}
_FILE = "swincap.file"  # the key in `Image.info` of the bytes that a picture was opened from
# A JPEG decodes at a half, a quarter or an eighth of its size. Taking one of those that is a little
# smaller than the kept picture could be saves most of the work on a phone's photo.
_LEAST_DRAFT = 0.7
# A picture of floats or 32-bit integers does not say which value is white. Each pair here is the
# least that its bright pixels may be, and the value that is then taken as white.
_WHITES = (-np.inf, 1), (32, 255), (8192, 65535)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    """A picture as the model sees it, with the size of the upright original."""

    pixels: Pixels  # (size, size, 3)
    width: int
    height: int
    picture: Pixels | None = None  # (rows, columns, 3): upright and in its own shape, for its text


def read_photo(source: ImageSource, size: int, *, keep_picture: bool = False) -> Photo:
    """Resize the whole picture to a square. A crop would hide its edges from the caption."""
    with open_picture(source) as picture:
        return decode(picture, size, reduced_scale=True, keep_picture=keep_picture)


def open_picture(source: ImageSource) -> contextlib.AbstractContextManager[Image.Image]:
    """A caller's own image is loaded now, so that `decode` cannot reduce it, and stays open."""
    if isinstance(source, Image.Image):
        with _decoder_errors(source.format or "given"):
            source.load()
        return contextlib.nullcontext(source)
    is_raw = not isinstance(source, bytes) and os.path.splitext(source)[1].lower() in RAW_SUFFIXES
    most = MAX_RAW_BYTES if is_raw else MAX_BYTES
    return open_image(source if isinstance(source, bytes) else read_file(source, most), most)


def read_file(path: str | os.PathLike[str], most: int = MAX_BYTES) -> bytes:
    """Read no more of a file than it takes to find that it is too large."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size or most  # a pipe has no size
            return file.read(min(size, most) + 1)
    except OSError as error:
        raise ImageError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from error


def open_image(data: bytes, most: int = MAX_BYTES) -> Image.Image:
    """Read the header alone, and refuse a picture that is past a limit."""
    if len(data) > most:
        raise ImageTooLargeError(f"The image is over {most >> 20} MiB. Scale it down.")
    kind = _format_of(data)
    with _decoder_errors(kind):
        if kind == "JPEG":
            image: Image.Image = Jpeg(data)
        elif kind == "RAW":
            image = Raw(data)
        elif kind == "TIFF":
            image = open_tiff(data)
        else:
            data = without_troublesome_chunks(data) if kind == "PNG" else data
            image = Image.open(io.BytesIO(data), formats=[kind])
    limit = MAX_JPEG_PIXELS if image.format == "RAW" or kind == "JPEG" else MAX_PIXELS
    if image.width * image.height > limit or max(image.size) > MAX_SIDE:
        raise ImageTooLargeError(
            f"The {kind} image is {image.width}x{image.height}, and the limit is "
            f"{limit // 10**6} megapixels and {MAX_SIDE} a side. Scale it down."
        )
    if kind == "JPEG" and isinstance(image, Jpeg) and image.has_too_many_scans():
        raise ImageTooLargeError(f"The JPEG has over {MAX_JPEG_SCANS} scans. Save it again.")
    image.info[_FILE] = data
    return image


def decode(
    image: Image.Image, size: int, *, reduced_scale: bool = False, keep_picture: bool = False
) -> Photo:
    """`reduced_scale` is several times as fast on a large JPEG, but alters `image`.

    `keep_picture` fills `Photo.picture`, with at most `MAX_KEPT_PIXELS`. It changes nothing else.
    """
    file = image.info.get(_FILE)
    with _decoder_errors(image.format or "given"):
        upright, profile, (width, height) = _upright(image, size if reduced_scale else None)
        square = upright.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3.0)
        pixels = np.array(_srgb(square, profile))
        if not keep_picture:
            return Photo(pixels, width, height)
        scale = math.sqrt(MAX_KEPT_PIXELS / (width * height))
        least = math.ceil(min(width, height) * (_LEAST_DRAFT * scale if scale < 1 else 1))
        if file and upright.size != (width, height) and min(upright.size) < least:
            # Decoding once at the larger scale would change the model's pixels a little.
            with open_image(file, len(file)) as again:
                return Photo(pixels, width, height, _kept(_upright(again, least)[0]))
        return Photo(pixels, width, height, _kept(upright))


def _upright(
    image: Image.Image, least: int | None
) -> tuple[Image.Image, bytes | None, tuple[int, int]]:
    """The opaque picture, its colour profile, and its full size once upright.

    Given `least`, a format that can do so decodes at a smaller scale, with no side under that.
    """
    stored_size = image.size
    drafted = image.draft(None, (least, least)) if least else None
    try:
        image.load()
    except OSError:
        if not (isinstance(image, Jpeg) and (whole := image.with_end_marker(least or MAX_SIDE))):
            raise
        image = whole
    width, height = stored_size if drafted else image.size
    profile = image.info.get("icc_profile")
    turn = _turn_of(image)
    image = _opaque(_eight_bit(image))
    if turn is not None:
        image = image.transpose(turn)
    if turn in (_UPRIGHT[5], _UPRIGHT[6], _UPRIGHT[7], _UPRIGHT[8]):
        width, height = height, width
    return image, profile, (width, height)


def _kept(image: Image.Image) -> Pixels:
    """Its colour profile is ignored, since converting is slow and makes no text more legible."""
    scale = math.sqrt(MAX_KEPT_PIXELS / (image.width * image.height))
    if scale < 1:
        size = int(image.width * scale), int(image.height * scale)
        image = image.resize(size, Image.Resampling.HAMMING, reducing_gap=2.0)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _format_of(data: bytes) -> str:
    kind = next((k for k, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if kind is None:
        raise UnsupportedFormatError(
            f"{'This is not an image that swincap reads' if data else 'The file is empty'}. "
            "Use JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, HEIC or JPEG 2000."
        )
    if kind == "JXL":
        raise UnsupportedFormatError("swincap does not read JPEG XL. Save the photo as JPEG.")
    if kind == "HEIF":
        _register_heif()
    return kind


@functools.cache
def _register_heif() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise UnsupportedFormatError(
            "HEIC images need the extra swincap[heic]. Install it, or save the photo as JPEG."
        ) from None
    pillow_heif.register_heif_opener(decode_threads=1, thumbnails=False)


@contextlib.contextmanager
def _decoder_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning, MemoryError) as error:
        raise ImageTooLargeError(
            f"The {kind} image is too large to decode: the limit is {MAX_PIXELS // 10**6} "
            "megapixels. Scale it down."
        ) from error
    except Exception as error:  # on corrupt bytes, Pillow's plugins raise errors of any type
        cause = "bad header" if isinstance(error, UnidentifiedImageError) else str(error).strip()
        raise BrokenImageError(f"The {kind} image is cut short or corrupt ({cause}).") from error


def _turn_of(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show a picture whose metadata is corrupt
        return None


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greys, which `convert` would clip to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        grey = Image.fromarray((values >> 8).astype(np.uint8))
    else:  # floats and 32-bit integers have no agreed white, so take one that nearly all fit
        levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
        bright = float(np.quantile(levels.ravel()[:: levels.size // 10**5 + 1], 0.999))
        levels *= 255 / next((w for least, w in _WHITES if least <= bright <= 1.5 * w), bright or 1)
        grey = Image.fromarray(levels.clip(0, 255, out=levels).round(out=levels).astype(np.uint8))
    if "transparency" in image.info:
        grey.paste(255, mask=Image.fromarray(values == image.info["transparency"]))
    return grey


def _opaque(image: Image.Image) -> Image.Image:
    """Blend transparency on white, leaving a mode that can be resized smoothly."""
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(layer, mask=layer)
        return page
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and image.mode != "L":
        # Viewers ignore a profile that is corrupt or made for another mode.
        with contextlib.suppress(OSError, TypeError, ImageCms.PyCMSError):
            embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in ImageCms.getProfileDescription(embedded):
                srgb = ImageCms.createProfile("sRGB")
                return ImageCms.profileToProfile(image, embedded, srgb, outputMode="RGB") or image
    return image.convert("RGB")
