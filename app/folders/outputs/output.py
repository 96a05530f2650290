"""What a run needs of the place where its captions go."""

from abc import ABC, abstractmethod
from pathlib import Path

from app.folders.listing import Listing
from app.folders.run import RunModel
from swincap.captions.answer import Caption
from swincap.errors import SwincapError


class Output(ABC):
    is_on_screen = False
    is_beside_photos = False

    @abstractmethod
    def resume(self, listing: Listing, model: RunModel) -> None:
        """Remove from the listing the photos that need no caption."""

    @abstractmethod
    def write(self, photo: Path, result: Caption) -> bool:
        """False if this one could not be written, and the rest may go on."""

    def finish(self) -> None:
        """Once every photo has been tried."""
        return

    def close(self) -> None:
        """Also after an error."""
        return


def cannot_resume(file: Path, cause: object) -> SwincapError:
    return SwincapError(f"Cannot resume {file}: {cause}. Choose another file, or --overwrite.")
