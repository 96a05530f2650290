import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swincap.errors import SwincapError
from tests.conftest import shared
from tests.scenes import scene
from training.data.readers import read_captions
from training.data.readers.rows import ColumnNames
from training.errors import DataError

PAIRS = [
    ("a.jpg", 'A dog, wet; says "hi".'),
    ("a.jpg", "Chú chó chạy."),
    ("b.jpg", "Two cats sleep."),
]
BY_PHOTO = {name: [text for each, text in PAIRS if each == name] for name, _ in PAIRS}


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def coco(key):
    return json.dumps(
        {
            "images": [{"id": name[0], key: name} for name in BY_PHOTO],
            "annotations": [
                {"id": n, "image_id": name[0], "caption": text, "segment_caption": "other_words"}
                for n, (name, text) in enumerate(PAIRS)
            ],
        }
    )


FILES = {
    "flickr8k": "".join(f"{name}#{n}\t{text}\n" for n, (name, text) in enumerate(PAIRS)),
    "kaggle": table([("image", "caption"), *PAIRS]),
    "flickr30k": "image_name| comment_number| comment\n"
    + "".join(f"{name}| {n}{'|' * (n != 1)} {text}\n" for n, (name, text) in enumerate(PAIRS)),
    "excel": table([("My photos", ""), ("", ""), ("File Name", "CAPTION"), *PAIRS], delimiter=";"),
    "no header": table(PAIRS),
    "a column for each caption": table(
        [("photo", "caption 1", "caption 2"), *((k, *v) for k, v in BY_PHOTO.items())]
    ),
    "coco": coco("file_name"),
    "ktvic": coco("filename"),
    "karpathy": json.dumps(
        {
            "images": [
                {"filename": name, "split": "restval", "sentences": [{"raw": t} for t in texts]}
                for name, texts in BY_PHOTO.items()
            ]
        }
    ),
    "viecap4h": json.dumps([{"id": k, "captions": "\n".join(v)} for k, v in BY_PHOTO.items()]),
    "jsonl": "".join(json.dumps({"file_name": k, "text": v}) + "\n" for k, v in BY_PHOTO.items()),
}


def pairs_in(file, **names):
    return [(row.image, row.caption) for row in read_captions(file, ColumnNames(**names))]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "captions.txt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FILES)
def test_each_format_reads_as_the_same_pairs(file, kind, encoding):
    file.write_bytes(FILES[kind].encode(encoding))
    assert pairs_in(file) == PAIRS


def test_the_nine_real_formats_read_as_the_same_eight_pairs():
    files = [each for each in shared("inputs/captions").iterdir() if each.suffix != ".tsv"]
    (found,) = {tuple(sorted(pairs_in(each))) for each in files}
    assert (len(files), len(set(found))) == (9, 8)


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Taken in March"])
    sheet = book.create_sheet("Captions")
    for row in [("My photos",), (), ("Image", "Caption"), *PAIRS]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert pairs_in(tmp_path / "book.xlsx") == PAIRS


def test_a_text_file_beside_each_photo(tmp_path):
    for (name, texts), text_name in zip(BY_PHOTO.items(), ("a.txt", "b.jpg.TXT"), strict=True):
        scene().save(tmp_path / name)
        (tmp_path / text_name).write_text("\n\n".join(texts), "utf-8")
    assert pairs_in(tmp_path) == PAIRS


def test_unusual_headers_ask_for_flags_and_then_read(file):
    file.write_text(table([("scan", "ward", "finding"), *((n, "east", t) for n, t in PAIRS)]))
    with pytest.raises(SwincapError, match=r"'finding'.*--caption-column"):
        pairs_in(file)
    with pytest.raises(SwincapError, match="no column 'findings'"):
        pairs_in(file, image="scan", caption="findings")
    assert pairs_in(file, image="Scan", caption="FINDING") == PAIRS


def test_a_stray_quote_swallows_no_other_row(file):
    file.write_text('a.jpg#0\t" Hello , says a sign\nb.jpg#0\tA 12 " pan\n')
    assert pairs_in(file) == [("a.jpg", '" Hello , says a sign'), ("b.jpg", 'A 12 " pan')]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no captions"),
        (b'{"images": [\n{"id": 1,]}', "line 2 is not valid JSON"),
        (b"[" * 100_000, "nests too deeply"),
        (b"PK\x03\x04 cut short", "workbook"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        (b"caption,image\nwet, cold,a.jpg\n", "line 2 has 3 cells"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_understood_names_the_cause(file, content, cause):
    file.write_bytes(content)
    with pytest.raises(SwincapError, match=cause):
        pairs_in(file)


@given(
    texts=st.lists(st.text(' ab,;|"é\n', max_size=9).map("word{}z".format), min_size=1),
    mark=st.sampled_from(",;|\t"),
)
def test_whatever_a_spreadsheet_writes_reads_back(tmp_path_factory, texts, mark):
    pairs = [(f"{n}.jpg", text) for n, text in enumerate(texts)]
    file = tmp_path_factory.mktemp("table") / "captions.csv"
    file.write_bytes(table([("image", "caption"), *pairs], delimiter=mark).encode("utf-8-sig"))
    assert pairs_in(file) == pairs


@pytest.mark.parametrize("remarks", [("checked", "checked"), ("", "odd, this one")])
def test_a_token_files_extra_column_is_left_out(tmp_path, remarks):
    lines = (f"a.jpg#{n}\tA dog, wet.\t{remark}".strip() for n, remark in enumerate(remarks))
    (file := tmp_path / "token.txt").write_text("\n".join(lines))
    assert [(r.image, r.caption) for r in read_captions(file, ColumnNames())] == [
        ("a.jpg", "A dog, wet.")
    ] * 2


@pytest.mark.parametrize(
    "text",
    ['// mine\n[{"id": "a.jpg"}]', "/* mine */ {}", '{\n  // mine\n"a": 1}', "[\n // mine\n {}]"],
)
def test_a_comment_in_json_is_named(tmp_path, text):
    (file := tmp_path / "captions.json").write_text(text)
    with pytest.raises(DataError, match="has a comment"):
        read_captions(file, ColumnNames())


@pytest.mark.parametrize("caption", ["承鳞鹅盯承鳞鹅", "A crème brûlée; €4.50."])
def test_utf8_that_would_also_read_as_windows_1252_is_utf8(tmp_path, caption):
    (file := tmp_path / "a.csv").write_text(f"image,caption\nIMG_0.jpg,{caption}\n", "utf-8")
    assert [row.caption for row in read_captions(file, ColumnNames())] == [caption]
