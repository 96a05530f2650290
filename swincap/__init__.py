"""Image captions, with a map for each word of where the model looked.

What this module exports is the public Python surface. Every other import path is private.
"""

import swincap.system.privacy  # noqa: F401 (first, before any library that would report)
from swincap.captioner import Captioner
from swincap.captions.answer import Alternative, Caption, ImageSize, ModelInfo, Tag, Token
from swincap.errors import (
    BrokenImageError,
    ImageError,
    ImageTooLargeError,
    InvalidOptionError,
    ModelError,
    SwincapError,
    UnknownModelError,
    UnsupportedFormatError,
)
from swincap.ocr.lines import TextLine

__all__ = [
    "Alternative",
    "BrokenImageError",
    "Caption",
    "Captioner",
    "ImageError",
    "ImageSize",
    "ImageTooLargeError",
    "InvalidOptionError",
    "ModelError",
    "ModelInfo",
    "SwincapError",
    "Tag",
    "TextLine",
    "Token",
    "UnknownModelError",
    "UnsupportedFormatError",
]
