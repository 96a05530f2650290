import numpy as np
import pytest

from swincap import BrokenImageError, Captioner, InvalidOptionError, UnknownModelError
from swincap.captions.sentences import box_around
from tests.scenes import KINDS, encoded, scene, sentence


@pytest.fixture(scope="module")
def captioner(tiny):
    return Captioner.load(tiny, device="cpu")


def test_a_path_bytes_and_a_pil_image_give_one_result(captioner, tmp_path):
    scene(seed=99).save(tmp_path / "photo.png")
    sources = [tmp_path / "photo.png", str(tmp_path / "photo.png"), encoded(scene(seed=99))]
    expected = captioner.caption(scene(seed=99))
    assert expected.caption == sentence()
    assert [captioner.caption(source) for source in sources] == [expected] * 3


def test_many_come_in_order_as_each_would_alone(captioner):
    photos = [scene(*kind, seed=100 + n) for n in range(7) for kind in KINDS]
    results = captioner.caption_many(iter(photos))
    assert [result.caption for result in results] == [sentence(*kind) for kind in KINDS] * 7
    for photo, together in zip(photos[:8], results, strict=False):
        maps = [[t.attention for t in r.tokens] for r in (captioner.caption(photo), together)]
        np.testing.assert_allclose(*maps, atol=1e-4)


def test_a_bad_one_among_many_is_named_by_its_place(captioner):
    with pytest.raises(BrokenImageError, match="Image 1"):
        captioner.caption_many([scene(), encoded(scene())[:200]])


def test_one_photo_saved_losslessly_in_each_format_gets_one_result(captioner):
    image = scene().quantize(64).convert("RGB")
    files = [encoded(image, kind, lossless=True) for kind in ("PNG", "WEBP", "GIF", "BMP", "TIFF")]
    assert [captioner.caption(file) for file in files] == [captioner.caption(image)] * 5


def test_confidence_is_the_geometric_mean(captioner):
    result = captioner.caption(scene())
    logs = np.log([token.probability for token in result.tokens])
    assert result.confidence == pytest.approx(np.exp(logs.mean()), abs=1e-4)


@pytest.mark.parametrize("options", [{"beam_size": 0}, {"max_length": 101}, {"beams": 2}])
def test_a_bad_option_is_named(captioner, options):
    with pytest.raises(InvalidOptionError, match=next(iter(options))):
        captioner.caption(scene(), **options)


def test_a_model_is_found_by_its_name_in_a_store(tiny):
    assert Captioner.load("tiny", store=tiny.parent, device="cpu").model.name == "tiny"
    with pytest.raises(UnknownModelError, match="The models are: tiny"):
        Captioner.load("tinny", store=tiny.parent)


def test_a_corrupt_export_is_made_again(tiny, tmp_path):
    Captioner.load(tiny, device="cpu", cache_dir=tmp_path)
    for graph in (tmp_path / "encoders").iterdir():
        graph.write_bytes(graph.read_bytes()[:1000])
    captioner = Captioner.load(tiny, device="cpu", cache_dir=tmp_path)
    assert captioner.caption(scene()).caption == sentence()


def test_the_box_holds_the_strongest_region_alone():
    grid = np.zeros((4, 4))
    grid[1, 2], grid[2, 3], grid[1, 1], grid[3, 0] = 1.0, 0.6, 0.4, 0.9
    assert box_around(grid.tolist(), 400, 40) == (200, 10, 400, 30)
    assert box_around(grid.tolist(), 1, 1) == (0, 0, 1, 1)


def test_the_figure_is_lit_where_the_map_is(captioner):
    result = captioner.caption(scene(size=(64, 64)).point(lambda _: 255), max_length=1)
    result.tokens[0].attention = [[0, 1], [0, 0]]
    panel = np.array(result.overlay().convert("L"))[36:-8, 240:-8]
    assert (panel[5, -5], panel[5, 5], panel[-5, -5]) == (255, 51, 51)


def test_a_notebook_shows_the_figure_where_there_are_maps(captioner):
    assert captioner.caption(scene())._repr_png_().startswith(b"\x89PNG")
    bare = captioner.caption(scene(), attention=False)
    assert bare._repr_png_() is None
    with pytest.raises(InvalidOptionError, match="attention"):
        bare.overlay()


@pytest.mark.parametrize("banned", ["Red", ["red"], "blue, RED", "red block;dog"])
def test_a_banned_word_or_phrase_is_in_no_sentence(tiny, banned):
    result = Captioner.load(tiny, device="cpu", banned_words=banned).caption(
        scene(), num_captions=5
    )
    assert not any("red block" in each.caption.lower() for each in [result, *result.alternatives])


def test_banning_every_word_is_refused(tiny):
    with pytest.raises(InvalidOptionError, match="all that tiny knows"):
        Captioner.load(tiny, banned_words="a,red,green,blue,block,on,the,left,right")
