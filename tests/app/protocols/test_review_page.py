import csv
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

import swincap.bundles.store
from swincap.formats.raw import RAW_SUFFIXES
from swincap.images import SUFFIXES
from tests.app.protocols.browsing import TURNED_BY_XMP, drop, under_a_path
from tests.app.servers import PHOTO, Gate, in_thread
from tests.conftest import eventually, run_swincap, run_trainer
from tests.scenes import KINDS, encoded, scene, sentence
from training.data.readers import ColumnNames, read_captions, reviews

HEADER = ["file", "caption", "approved", "confidence", "model_caption", "digest"]


def write_photos(folder, count):
    """Photo n is `n.png`, and shows the scene `kind_of(n)`."""
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(count):
        scene(*kind_of(n), seed=100 + n).save(folder / f"{n}.png")
    return folder


def kind_of(number):
    return KINDS[int(number) % len(KINDS)]


def write_sheet(file, rows, header=HEADER, encoding="utf-8-sig", **dialect):
    with file.open("w", newline="", encoding=encoding) as stream:
        csv.writer(stream, **dialect).writerows([header, *rows])
    return file


def drafts(count):
    return [[f"{n}.png", "A block.", "", n / count, "A block.", "abc"] for n in range(count)]


def download(page, file):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    started.value.save_as(file)
    with file.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def rows_of(page):
    return page.locator("#rows li")


def field(page, name):
    return page.get_by_label(f"Caption of {name}", exact=True)


def expect_pictures(page, count):
    expect(page.locator("#rows img[src^='blob:']")).to_have_count(count)


def evaluate(page, module, function, argument):
    """Calls a function on one of the page's own modules."""
    code = f"async (argument) => ({function})(await import('./web/review/{module}'), argument)"
    return page.evaluate(code, argument)


@pytest.fixture
def review(page, server):
    page.goto(f"{server.base_url}/review")
    return page


def test_corrections_made_in_the_browser_teach_a_model_their_style(review, tiny, tmp_path):
    def styled(colour, side):
        return f"Sale: {side} tile in {colour}."

    drop(review, write_photos(tmp_path / "shop", 24))
    expect(rows_of(review)).to_have_count(24)
    rows_of(review).first.get_by_role("textbox").select_text()
    for done in range(24):
        if done == 12:
            review.reload()  # it goes on from the first row that is still to do
            expect(review.locator("#done")).to_have_text("12 of 24 reviewed")
        name = review.locator("li:focus-within .file").inner_text()
        review.keyboard.insert_text(styled(*kind_of(name[len("shop/") : -len(".png")])))
        review.keyboard.press("Enter")
    rows = download(review, sheet := tmp_path / "review.csv")
    assert [row["confidence"] for row in rows] == sorted((r["confidence"] for r in rows), key=float)

    out = tmp_path / "store" / "mine"
    flags = ["--splits", "none", "--epochs", 100, "--learning-rate", 0.01]  # as a tiny model needs
    done = run_trainer("fit", sheet, "--init", tiny, "--out", out, *flags)
    assert done.status == 0, done.err
    with in_thread(model=str(out)) as mine:
        review.goto(str(mine.base_url))
        new = encoded(scene("blue", "right", seed=999))
        review.set_input_files("#file", {"name": "new.png", "mimeType": "", "buffer": new})
        expect(review.locator("#caption")).to_have_text(styled("blue", "right"))


def test_the_keys_approve_leave_out_and_move_and_a_reload_loses_nothing(review, tmp_path):
    drop(review, write_photos(tmp_path / "shop", 5))
    expect(rows_of(review)).to_have_count(5)
    shown = review.locator(".file").all_text_contents()
    field(review, shown[0]).focus()
    for key in ("Enter", "Alt+Enter", "Alt+ArrowDown", "Alt+ArrowDown", "Alt+ArrowUp"):
        review.keyboard.press(key)
    review.keyboard.type("Half a sent")
    review.reload()
    states = ["Approved", "Left out", "To review", "Corrected", "To review"]
    expect(review.locator(".state")).to_have_text(states)
    expect(rows_of(review).nth(3).get_by_role("img")).to_have_js_property("naturalWidth", 896)
    review.keyboard.press("Escape")
    expect(review.locator("#download")).to_be_focused()
    download(review, sheet := tmp_path / "review.csv")
    read = read_captions(sheet, ColumnNames())
    assert [row.image for row in read] == shown and read[3].caption == "Half a sent"
    assert [not row.unreviewed for row in read] == [True, False, False, True, False]


def test_a_held_key_or_an_empty_caption_approves_nothing_more(review, tmp_path):
    drop(review, write_sheet(tmp_path / "review.csv", drafts(3)))
    field(review, "0.png").focus()
    for _ in range(3):
        review.keyboard.down("Enter")
    review.keyboard.up("Enter")
    review.keyboard.press("Backspace")
    review.keyboard.press("Enter")
    expect(field(review, "1.png")).to_be_focused()
    assert [row["approved"] for row in download(review, tmp_path / "out.csv")] == ["x", "", ""]


def test_the_commands_review_file_opens_with_its_photos_and_comes_back_the_same(
    review, tiny, tmp_path
):
    photos, sheet = write_photos(tmp_path / "shop" / "summer", 3), tmp_path / "theirs.csv"
    done = run_swincap("caption", photos, "--model", tiny, "--format", "review", "--output", sheet)
    assert done.status == 0, done.err
    asked = []
    review.on("request", lambda request: asked.append(request.url))
    review.set_input_files("#sheet", sheet)
    expect(review.locator("#missing")).to_contain_text("3 rows")
    review.set_input_files("#folder", photos.parent)
    expect_pictures(review, 3)
    download(review, tmp_path / "ours.csv")
    ours, theirs = ((tmp_path / name).read_bytes() for name in ("ours.csv", "theirs.csv"))
    assert ours == theirs
    assert not [url for url in asked if "/caption" in url]


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")]
)
def test_a_file_that_excel_saved_opens_and_keeps_added_columns(
    review, tmp_path, encoding, delimiter
):
    caption = 'Café "Zoë"; open,\nlate €5.'
    rows = [
        ["C:\\Shop\\1.PNG", "A block.", "WAHR", "0,75", "A block.", "abc", "test"],
        ["C:\\Shop\\0.png", caption, "", "0,5", "A block.", "abc", "train"],
        [""] * 7,
        ["C:\\Shop\\2.png", "A block.", "maybe", "90%", "A block."],
    ]
    sheet = tmp_path / "excel.csv"
    write_sheet(sheet, rows, [*HEADER, "split"], encoding, delimiter=delimiter)
    drop(review, sheet, write_photos(tmp_path / "shop", 3))
    expect_pictures(review, 3)
    expect(review.locator(".state")).to_contain_text(["Corrected", "Approved", "Marked “maybe”"])
    rows_of(review).last.get_by_role("button", name="Leave out").click()
    saved = download(review, tmp_path / "review.csv")
    assert [
        [row[name] for name in ("caption", "approved", "confidence", "split")] for row in saved
    ] == [
        [caption, "", "0.5", "train"],
        ["A block.", "x", "0.75", "test"],
        ["A block.", "no", "0.9", ""],
    ]


def test_what_people_type_stays_text_in_the_page_and_in_a_spreadsheet(review, tmp_path):
    typed = {"=1+1.png": '=SUM(1,2) "off"', "<img src=x>.png": "<b>bold</b>", "a.png": " -5 °C"}
    for name in typed:
        (tmp_path / name).write_bytes(PHOTO)
    review.set_input_files("#photos", [tmp_path / name for name in typed])
    for name, caption in typed.items():
        field(review, name).fill(caption)
    expect(review.locator("#rows img")).to_have_count(3)
    rows = download(review, sheet := tmp_path / "review.csv")
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@ "))]
    read = {
        row.image.removeprefix("./"): row.caption for row in read_captions(sheet, ColumnNames())
    }
    assert read == {name: caption.strip() for name, caption in typed.items()}
    review.once("dialog", lambda dialog: dialog.accept())
    review.get_by_role("button", name="Start again").click()
    expect(rows_of(review)).to_have_count(0)
    drop(review, sheet)
    expect(field(review, "./=1+1.png")).to_have_value(typed["=1+1.png"])


def test_opening_a_file_or_adding_photos_again_overwrites_no_edit(review, tmp_path):
    drop(review, photos := write_photos(tmp_path / "shop", 3))
    for name in ("shop/0.png", "shop/1.png"):
        field(review, name).fill("Typed here.")
    expect(rows_of(review)).to_have_count(3)
    rows = drafts(3)
    rows[0][1] = rows[2][1] = "Typed in Excel."
    drop(review, write_sheet(tmp_path / "review.csv", rows), photos)
    expect(review.locator("#status")).to_contain_text("Added 3 photos")
    expect(review.locator("#status")).to_contain_text("differs from your work here in 1 row")
    review.once("dialog", lambda dialog: dialog.dismiss())
    review.get_by_role("button", name="Start again").click()
    review.reload()
    captions = [field(review, f"shop/{n}.png").input_value() for n in range(3)]
    assert captions == ["Typed here.", "Typed here.", "Typed in Excel."]
    for caption in ("Typed in Excel.", "Typed here."):
        review.get_by_role("button", name="Use that instead").click()
        expect(field(review, "shop/0.png")).to_have_value(caption)


def test_two_tabs_share_their_edits(review, tmp_path):
    drop(review, write_sheet(tmp_path / "review.csv", drafts(2)))
    (other := review.context.new_page()).goto(review.url)
    field(other, "0.png").fill("From the other tab.")
    field(review, "1.png").fill("From this tab.")
    expect(field(review, "0.png")).to_have_value("From the other tab.")
    expect(field(other, "1.png")).to_have_value("From this tab.")


def test_a_full_storage_is_said_and_the_work_can_still_be_downloaded(review, tmp_path):
    drop(review, write_sheet(tmp_path / "review.csv", drafts(1)))
    expect(rows_of(review)).to_have_count(1)
    review.evaluate(
        """() => {
            for (let size = 2 ** 23; size >= 1; size /= 2) {
                try { localStorage.setItem(size, "x".repeat(size)); } catch {}
            }
        }"""
    )
    field(review, "0.png").fill(caption := "A caption for which there is no room in the storage.")
    expect(review.locator("#unsaved")).to_be_visible()
    assert download(review, tmp_path / "out.csv")[0]["caption"] == caption


def test_files_that_cannot_be_used_are_listed_and_the_rest_go_on(review, tmp_path):
    shop = write_photos(tmp_path / "shop", 1)
    for name, data in {"cut.png": PHOTO[:200], "notes.pdf": b"%PDF", "._0.png": b"."}.items():
        (shop / name).write_bytes(data)
    drop(review, shop)
    expect(review.locator("#skipped li")).to_have_count(2)
    expect(review.locator("#skipped")).to_contain_text("shop/cut.png: This picture is damaged")
    expect(rows_of(review)).to_have_count(1)
    drop(review, write_sheet(tmp_path / "prices.csv", [["hat", 3]], ["item", "price"]))
    expect(review.get_by_role("alert")).to_contain_text("prices.csv is not a review file")


def test_another_photo_of_the_same_name_does_not_take_its_row(review, tmp_path):
    drop(review, write_photos(tmp_path / "first", 1) / "0.png")
    expect(rows_of(review)).to_have_count(1)
    (tmp_path / "second").mkdir()
    scene("blue", size=(200, 100)).save(tmp_path / "second/0.png")
    drop(review, tmp_path / "second/0.png")
    expect(review.locator("#skipped")).to_contain_text("Another photo here has this name")
    drop(review, tmp_path / "first", tmp_path / "second")
    expect(review.locator("#status")).to_contain_text("Added 2 photos")
    assert sorted(review.locator(".file").all_text_contents()) == ["0.png", "second/0.png"]


def test_a_path_that_could_be_two_photos_matches_neither(review):
    paths = ["1.png", "a/2.png", "b/2.png", "a/3.png", "Shop/4.png"]
    known = ["a/1.png", "b/1.png", "2.png", "b/3.png", "/all/shop/4.png"]
    match = "(names, lists) => [...names.matchPaths(...lists)]"
    assert evaluate(review, "names.js", match, [paths, known]) == [[paths[-1], known[-1]]]


def test_the_page_reads_marks_and_endings_as_the_commands_do(review):
    marks = [*reviews._YES, *reviews._NO, *reviews._TICKS, "", "Yes!", "1.0", "FALSE"]
    states = "(m, marks) => marks.map(m.plainMark).map((mark) => m.stateOf({ mark, caption: 'A', draft: 'A' }))"  # noqa: E501
    meaning = {"": "approved", "marked no": "left-out"}
    expected = [meaning.get(reviews.reviewed("A", "A", m, "")[1], "unreviewed") for m in marks]
    assert evaluate(review, "states.js", states, marks) == expected
    refused = "(files, endings) => endings.filter((path) => !files.isPhoto({ path }))"
    assert evaluate(review, "files.js", refused, [*SUFFIXES, *RAW_SUFFIXES, ".xmp"]) == [".xmp"]


def test_a_photo_is_upright_however_its_turn_is_stored(review, tmp_path):
    stored = scene(size=(960, 640)).transpose(Image.Transpose.ROTATE_90)
    (exif := Image.Exif())[274] = 6
    stored.save(tmp_path / "exif.jpg", exif=exif)
    stored.save(tmp_path / "xmp.jpg", xmp=TURNED_BY_XMP)
    drop(review, tmp_path / "exif.jpg", tmp_path / "xmp.jpg")
    expect_pictures(review, 2)
    shape = "async (image) => (await image.decode(), image.naturalWidth / image.naturalHeight)"
    shapes = [image.evaluate(shape) for image in review.locator("#rows img").all()]
    assert shapes == pytest.approx([1.5, 1.5], abs=0.01)


def test_new_rows_go_below_the_one_being_edited(page, tiny, tmp_path):
    with in_thread(model=str(tiny)) as server:
        gate = Gate(server)
        page.goto(f"{server.base_url}/review")
        sure = write_sheet(tmp_path / "review.csv", [["sure.png", "A.", "", 2, "A.", "abc"]])
        drop(page, sure, write_photos(tmp_path / "shop", 2))
        field(page, "sure.png").fill("Half a")
        gate.open.set()
        expect(rows_of(page)).to_have_count(3)
        page.keyboard.type(" sentence.")
        expect(rows_of(page).first.get_by_role("textbox")).to_have_value("Half a sentence.")


def test_it_works_with_a_key_under_a_proxys_path_and_after_an_outage(page, tiny, tmp_path):
    with in_thread(model=str(tiny), api_key="secret") as server:
        page.goto(under_a_path(page, server))
        page.get_by_role("link", name="Review many photos").click()
        expect(page.get_by_label("API key")).to_be_visible()
        drop(page, write_photos(tmp_path / "shop", 4))
        expect(page.locator("#waiting")).to_have_text("4 photos on hold")
        page.route(is_caption := lambda url: "/caption?" in url, lambda route: route.abort())
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
        expect(page.locator("#waiting")).to_have_text("4 photos on hold")
        page.unroute(is_caption)
        page.get_by_role("button", name="Try again").click()
        expect(rows_of(page)).to_have_count(4)
        assert server.get("/review").headers["Content-Security-Policy"]


def test_photos_wait_for_the_word_to_load_a_model(page, store, monkeypatch, tmp_path):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", store)
    shutil.copytree(store / "tiny", store / "vast")
    with in_thread(model="tiny") as server:
        page.goto(f"{server.base_url}/review")
        page.select_option("#model", "vast")
        drop(page, write_photos(tmp_path / "shop", 1))
        expect(page.locator("#waiting")).to_have_text("1 photo on hold")
        page.get_by_role("button", name="Load vast").click()
        expect(field(page, "shop/0.png")).to_have_value(sentence())
        assert server.metric("swincap_photos_captioned_total", model="vast") == 1


def test_on_a_phone_a_tap_approves_and_brings_the_next_photo_into_view(phone, server, tmp_path):
    phone.goto(f"{server.base_url}/review")
    phone.set_input_files("#folder", write_photos(tmp_path / ("long" * 20), 3))
    expect(rows_of(phone)).to_have_count(3)
    rows_of(phone).first.get_by_role("button", name="Approve").tap()
    expect(rows_of(phone).nth(1)).to_be_in_viewport(ratio=0.99)
    expect(phone.locator("#done")).to_have_text("1 of 3 reviewed")
    assert phone.evaluate("document.documentElement.scrollWidth") == 360


def test_of_a_thousand_rows_only_those_near_the_window_hold_a_picture(review, tmp_path):
    rows = [["0.png", f"Caption {n}.", "", n / 1000, "A.", "abc"] for n in range(1000)]
    drop(review, write_sheet(tmp_path / "big.csv", rows), write_photos(tmp_path / "shop", 1))
    for row in (rows_of(review).first, rows_of(review).last):
        row.scroll_into_view_if_needed()
        expect(row.locator("img")).to_be_visible()
        eventually(lambda: review.locator("#rows img[src]").count() < 30)
    expect(rows_of(review).first.locator("img[src]")).to_have_count(0)
    assert len(download(review, tmp_path / "out.csv")) == 1000
