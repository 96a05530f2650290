import shutil

import pytest
import torch

from swincap.analysis.kinds import KINDS, KindClassifier
from swincap.bundles.reading import read_bundle
from swincap.bundles.store import BUILT_IN
from training.built_in.kinds import SOURCES, card_row, fit_kinds, rewrite_kinds

FOLDERS = [
    *(f"uncaptioned/{name}" for name in "ssa osie snacks flowers duts unsplash houses".split()),
    *(f"kinds/train/{kind}/generated" for kind in KINDS[1:]),
    "kinds/train/drawing/pacs",
]


@pytest.fixture
def data(tmp_path):
    for folder in FOLDERS:
        (tmp_path / folder).mkdir(parents=True)
        for number in range(20):
            (tmp_path / folder / f"n{number}.png").touch()
    return tmp_path


def features(paths):
    kinds = [path.parts[-3].replace("uncaptioned", "photo") for path in paths]
    return torch.eye(len(KINDS))[[KINDS.index(kind) for kind in kinds]].repeat(1, 100)


def test_a_commercial_fit_keeps_to_its_sources_and_its_number_of_pictures(data):
    seen = []
    classifier = fit_kinds(
        data, lambda paths: seen.extend(paths) or features(paths), commercial=True, most=100
    )
    assert 90 <= len(seen) <= 100
    assert {path.parent.name for path in seen} == {"ssa", "osie", "snacks", "flowers", "generated"}
    rows = torch.eye(len(KINDS)).repeat(1, 100)
    assert [classifier(row[None])[0] for row in rows] == list(KINDS)
    assert SOURCES["pacs"].credit in card_row(data)
    assert SOURCES["pacs"].credit not in card_row(data, commercial=True)


def test_rewritten_bundles_open_at_the_next_version_and_still_share_the_file(tmp_path):
    folders = [shutil.copytree(BUILT_IN / name, tmp_path / name) for name in ("en", "en-fast")]
    versions = [int(read_bundle(folder).manifest.version) for folder in folders]
    new = KindClassifier(torch.ones(len(KINDS), 768), torch.zeros(len(KINDS)))
    for folder in folders * 2:  # the second time changes nothing
        rewrite_kinds(folder, new, "| For kinds: new | | |")
    for folder, version in zip(folders, versions, strict=True):
        bundle = read_bundle(folder)
        assert bundle.manifest.version == str(version + 1)
        assert f"| Version | {version + 1} |" in bundle.card
        assert bundle.kinds.weight.eq(1).all()
    assert "For kinds: new" in read_bundle(folders[0]).card
    assert not (folders[1] / "kinds.safetensors").exists()
