"""The mistakes that a caller can make or meet. Each message says what to do."""


class SwincapError(Exception):
    """Base of every error that swincap raises on purpose."""


class ImageError(SwincapError):
    """A picture could not be read."""


class UnsupportedFormatError(ImageError):
    """The bytes are not a picture in a format that swincap reads."""


class BrokenImageError(ImageError):
    """The picture is cut short or corrupt."""


class ImageTooLargeError(ImageError):
    """The picture is past a limit of bytes or pixels."""


class InvalidOptionError(SwincapError, ValueError):
    """An option is out of range, or does not fit the others."""


class ModelError(SwincapError):
    """A bundle or its encoder is missing, corrupt or of a later format."""


class UnknownModelError(ModelError):
    """No model has that name."""
