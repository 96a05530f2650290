"""Where a run's captions go. What is written is also the record from which a run resumes."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from app.folders.formats import FORMATS, Format
from swincap.captions.answer import Caption, ModelInfo
from swincap.errors import InvalidOptionError, SwincapError
from swincap.images import SUFFIXES
from swincap.system.atomic import only_writer_of, partial_of
from swincap.system.commands import note

FormatName = Literal["jsonl", "csv", "coco", "txt"]

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco"}


class Output(Protocol):
    is_on_screen: bool

    def resume(self, photos: Iterable[Path], model: ModelInfo) -> Iterable[Path]:
        """The photos that have a caption already."""

    def write(self, photo: Path, result: Caption) -> bool:
        """False if this one could not be written, and the rest may go on."""

    def close(self) -> None: ...


def open_output(file: Path | None, name: FormatName | None, *, overwrite: bool) -> Output:
    if name == "txt":
        if file:
            raise InvalidOptionError("--format txt writes beside each photo. Leave out --output.")
        return _Sidecars(overwrite)
    kind = name or (_BY_SUFFIX.get(file.suffix.lower()) if file else "plain")
    if kind is None:
        raise InvalidOptionError(f"Give --format, or end {file} in .jsonl, .csv or .json.")
    return _Rows(file, FORMATS[kind], overwrite)


class _Rows:
    """To a file, or else to standard output."""

    def __init__(self, file: Path | None, form: Format, overwrite: bool) -> None:
        self._file, self._form, self._overwrite = file, form, overwrite
        self._stream: BinaryIO | None = None
        self._count = 0
        self._held = contextlib.ExitStack()
        self.is_on_screen = file is None and sys.stdout.isatty()

    def resume(self, photos: Iterable[Path], model: ModelInfo) -> Iterator[Path]:
        end = 0
        if self._file and (self._file.is_file() or not self._file.exists()):
            with contextlib.suppress(
                PermissionError
            ):  # the file may be writable, and not its folder
                self._held.enter_context(only_writer_of(self._file))
        if self._file and self._file.is_file() and not self._overwrite:
            try:
                with self._file.open("rb") as earlier:
                    if (old := self._form.earlier) and earlier.peek().startswith(old.head):
                        note(f"{self._file} has no columns for kinds and tags. See --overwrite.")
                        self._form = old
                    for photo, digest, end in self._form.read(earlier):  # noqa: B007
                        if digest != model.digest:
                            raise ValueError("it holds another model's captions")
                        self._count += 1
                        yield Path(photo)
            except ValueError as error:
                raise SwincapError(
                    f"Cannot resume {self._file}: {error}. Choose another file, or --overwrite."
                ) from None
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            if self._file.is_file():
                os.truncate(self._file, end)  # drops a row that a kill cut short
        self._stream = self._file.open("ab") if self._file else sys.stdout.buffer
        if not end:
            self._stream.write(self._form.head)

    def write(self, photo: Path, result: Caption) -> bool:
        assert self._stream
        self._stream.write(self._form.row(str(photo), result, self._count))
        self._stream.flush()
        self._count += 1
        return True

    def close(self) -> None:
        with self._held:
            if self._stream:
                self._stream.write(self._form.tail)
                (self._stream.close if self._file else self._stream.flush)()


class _Sidecars:
    """dog.txt beside dog.jpg, or dog.jpg.txt where there is also a dog.png."""

    is_on_screen = False

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite

    def resume(self, photos: Iterable[Path], model: ModelInfo) -> Iterable[Path]:
        if self._overwrite:
            return []
        return (p for p in photos if os.path.isfile(p) and os.path.lexists(_text_of(p)))

    def write(self, photo: Path, result: Caption) -> bool:
        target = _text_of(photo)
        try:
            with partial_of(target) as whole:
                whole.write_text(f"{result.caption}\n", "utf-8")
                if self._overwrite or not os.path.lexists(target):
                    whole.replace(target)
        except OSError as error:
            note(f"Cannot write {target}: {error.strerror}.")
            return False
        return True

    def close(self) -> None:
        pass


def _text_of(photo: Path) -> Path:
    twins = (photo.with_suffix(case) for each in SUFFIXES for case in (each, each.upper()))
    shared = any(os.path.isfile(twin) and not twin.samefile(photo) for twin in twins)
    return photo.with_name(f"{photo.name if shared or photo.suffix == '.txt' else photo.stem}.txt")
