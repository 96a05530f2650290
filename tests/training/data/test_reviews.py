import pytest

from tests.scenes import scene
from training.data.readers import read_captions
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.errors import DataError

HEADER = ["file", "caption", "approved", "confidence", "model_caption", "digest"]
ROWS = [
    ["a.jpg", "A cat.", "x", "0.5", "A cat.", "0f"],
    ["b.jpg", "A cup.", "no", "0.6", "A cup.", "0f"],
    ["c.jpg", "A dog.", "", "0.7", "A dog.", "0f"],
]


def learned(tmp_path, rows):
    (file := tmp_path / "review.csv").write_text("\n".join(map(",".join, rows)))
    return [row.image for row in read_captions(file, ColumnNames()) if not row.unreviewed]


@pytest.mark.parametrize(("in_header", "in_rows"), [(3, 3), (4, 4), (6, 4)])
def test_a_sheet_without_its_last_columns_needs_a_mark_in_every_row(tmp_path, in_header, in_rows):
    cut = [HEADER[:in_header], *(row[:in_rows] for row in ROWS)]
    with pytest.raises(DataError, match="line 4 has lost model_caption"):
        learned(tmp_path, cut)
    assert learned(tmp_path, cut[:-1]) == ["a.jpg"]


def test_a_row_added_by_hand_is_learned(tmp_path):
    assert learned(tmp_path, [HEADER, *ROWS, ["d.jpg", "A hen."]]) == ["a.jpg", "d.jpg"]


def test_any_other_table_leaves_out_only_the_rows_marked_no(tmp_path):
    rows = [["image", "text", "approved"], *(row[:3] for row in ROWS)]
    assert learned(tmp_path, rows) == ["a.jpg", "c.jpg"]


def test_a_raw_file_is_found_by_its_absolute_path(tmp_path):
    scene().save(photo := tmp_path / "shot.dng", "TIFF")
    (file := tmp_path / "review.csv").write_text(f"file,caption\n{photo},A block.")
    assert [each.path for each in gather([file], [], ColumnNames()).examples] == [photo]
