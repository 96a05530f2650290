"""Captions and keywords in XMP sidecars, beside what people and other programs put there."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from app.folders.listing import Listing, Stamp, place_of
from app.folders.outputs.output import Output
from app.folders.rows.format import text_of
from app.folders.run import RunModel, RunOptions
from app.folders.xmp.embedded import Embedded, read_embedded, require_exiftool
from app.folders.xmp.former import take_former_record
from app.folders.xmp.merging import first_record, merge
from app.folders.xmp.names import Sidecars, ending_of, sidecar_names
from app.folders.xmp.packet import MAX_BYTES, Xmp
from app.folders.xmp.record import Answer, Record, checksum_of, read_record, write_record
from swincap.captions.answer import Caption
from swincap.captions.tags import keywords_of
from swincap.ocr.lines import UNREADABLE
from swincap.system.atomic import replacing
from swincap.system.commands import note

_USUAL_BYTES = 2**14
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class XmpSidecars(Output):
    is_beside_photos = True

    def __init__(self, options: RunOptions, *, overwrite: bool, sync: bool) -> None:
        require_exiftool()
        self._options, self._overwrite, self._sync = options, overwrite, sync
        self._sidecars = Sidecars()

    def resume(self, listing: Listing, model: RunModel) -> None:
        self._listing, self._model = listing, model
        self._run = self._options.key(model.info.digest)
        if not self._overwrite:
            listing.remove_if(self._is_as_left)
            listing.remove(self._update_edited())
        self._embedded = read_embedded(listing)

    def write(self, photo: Path, result: Caption) -> bool:
        embedded = next(found for each, found in self._embedded if each == photo)
        try:
            self._update(photo, embedded, self._answer(result))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            note(f"Left {self._sidecars.name_of(photo)} alone: {cause}.")
            return False
        return True

    def finish(self) -> None:
        """A lost photo's sidecar goes only if nothing in it is anyone else's."""
        removed = 0
        for file in self._listing.orphans if self._sync else []:
            with contextlib.suppress(OSError, ValueError):
                if self._listing.has_lost(place_of(file)) and self._is_all_own(Xmp.read(file)):
                    file.unlink()
                    removed += 1
        if removed:
            note(f"Removed {removed} sidecars of photos that are gone.")

    def _answer(self, result: Caption) -> Answer:
        is_withheld = self._options.withhold and result.low_confidence
        kind = [result.kind] if self._options.tags and result.kind not in (None, "photo") else []
        caption = "" if is_withheld else result.caption
        # Photo programs search the description, so the picture's text goes there too.
        text = " ".join(text_of(result).replace(UNREADABLE, "").split())
        return Answer(
            language=result.model.language.lower(),
            caption=f"{caption}\n{text}".strip(),
            tags=[*keywords_of(result), *map(str, kind)],
        )

    def _update(self, photo: Path, embedded: Embedded, answer: Answer | None = None) -> None:
        """With no answer, the one in the sidecar's record stands."""
        if embedded.error:
            raise ValueError(f"the metadata inside {photo.name} cannot be read ({embedded.error})")
        file, xmp = self._sidecars.open(photo)
        record, ending = self._record_in(xmp) or first_record(xmp), ending_of(str(photo))
        overwrite = answer.language if answer and self._overwrite else ""
        if answer:
            earlier = record.answers.pop(self._model.info.name, answer)
            answer.sources = earlier.sources | {ending: self._source_of(photo)}
            kept = {k: each for k, each in record.answers.items() if each.language != overwrite}
            record.answers = kept | {self._model.info.name: answer}
        merge(xmp, record, embedded, ending, overwrite=overwrite)
        write_record(xmp, record)
        with replacing(Path(os.path.realpath(file)), like=photo) as stream:
            stream.write(bytes(xmp))

    def _update_edited(self) -> Iterator[Path]:
        """Yields the photos that need no new caption, once their sidecars follow people's edits."""
        for photo, embedded in read_embedded(filter(self._has_answer, self._listing)):
            try:
                self._update(photo, embedded)
            except (OSError, ValueError):  # it is tried again with its caption, and then reported
                continue
            yield photo

    def _has_answer(self, photo: Path) -> bool:
        try:
            record = self._record_in(self._sidecars.open(photo)[1])
        except (OSError, ValueError):
            return False
        answer = record.answers.get(self._model.info.name) if record else None
        return answer is not None and self._source_of(photo) in answer.sources.values()

    def _is_as_left(self, photo: str, stamp: Stamp) -> bool:
        """Whether the photo, the run and the sidecar's words are all unchanged. Parses nothing."""
        for name in sidecar_names(photo):
            try:
                descriptor = os.open(name, _READING)
                try:
                    if len(data := os.read(descriptor, _USUAL_BYTES)) == _USUAL_BYTES:
                        data += os.read(descriptor, min(os.fstat(descriptor).st_size, MAX_BYTES))
                finally:
                    os.close(descriptor)
            except FileNotFoundError:
                continue
            except (OSError, ValueError):
                break
            return self._source(photo, stamp).encode() in data and checksum_of(data) in data
        return False

    def _is_all_own(self, xmp: Xmp) -> bool:
        if not (record := self._record_in(xmp)):
            return False
        record.answers = {}
        merge(xmp, record, None, "")
        write_record(xmp, None)
        return xmp.is_empty

    def _record_in(self, xmp: Xmp) -> Record | None:
        former = take_former_record(xmp, self._model, self._options)
        return read_record(xmp) or former

    def _source_of(self, photo: Path) -> str:
        return self._source(str(photo), self._listing.stamp_of(photo))

    def _source(self, photo: str, stamp: Stamp) -> str:
        """In whole seconds, which a copy to another disk keeps."""
        return f"{ending_of(photo)}:{stamp.size}:{stamp.modified // 10**9}:{self._run}"
