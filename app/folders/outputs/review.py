"""A sheet for people to correct, with the least sure photos first."""

from pathlib import Path

from app.folders.outputs.row_file import RowFile
from app.folders.rows.csv_formats import REVIEW
from app.folders.run import RunOptions
from swincap.errors import SwincapError
from swincap.system.atomic import replacing


class ReviewSheet(RowFile):
    """Rows gather in a hidden file, from which a run resumes. So no run adds to people's work."""

    def __init__(self, sheet: Path, options: RunOptions, *, overwrite: bool) -> None:
        if sheet.suffix.lower() != ".csv":
            raise SwincapError(f"A review sheet is CSV. End {sheet} in .csv.")
        if sheet.exists() and not overwrite:
            raise SwincapError(
                f"{sheet} may hold corrections. Choose another file, or --overwrite."
            )
        self._sheet, self._unsorted = sheet, sheet.with_name(f".{sheet.name}.unsorted")
        super().__init__(self._unsorted, REVIEW, options, overwrite=overwrite, sync=False)

    def finish(self) -> None:
        super().finish()
        self._stop_adding()
        rows = sorted(REVIEW.read(self._unsorted), key=lambda row: float(row.fields["confidence"]))
        with replacing(self._sheet, alone=True) as stream:
            stream.writelines([REVIEW.head, *(row.data for row in rows)])
        self._database.execute("DETACH state")
        self.state.unlink(missing_ok=True)
        self._unsorted.unlink()
