"""The whole build of the built-in models, by their own settings, on a few tiny photos."""

import json
import shutil

import pytest
import tomli_w

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.scenes import KINDS, scene, sentence
from training.built_in.build import build
from training.built_in.labels import CAPTIONS, JUDGEMENTS, write_labels
from training.built_in.settings import HERE, Declared

NAMES = ["en-large", "en-fast", "de"]
DEV = (64, 130, 133, 164)  # the numbers of photos whose names put them in the dev split
TAGS = "[thing]\nblock 0 =brick >toy, toy 1, ball 2, kite, box\n[colour]\n~red, ~green, ~blue\n"
SMALL = {"hidden_size": 32, "memory_size": 32, "embedding_size": 32, "min_count": 1}
QUICK = {"batch_size": 16, "learning_rate": 0.01, "epochs": 12, "dropout": 0}


def write_coco(folder, name, numbers):
    """Larger numbers give other shapes, so that no held-out photo is a training one."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images, captions = [], []
    for n in numbers:
        kind = KINDS[n % len(KINDS)]
        picture = scene(*kind, seed=n)
        picture = picture.rotate(45 * (n > 99)).effect_spread(20 * (n > 99))
        picture.save(folder / f"images/{n}.png")
        images.append({"id": n, "file_name": f"{n}.png"})
        captions.append({"image_id": n, "caption": sentence(*kind)})
    (folder / name).write_text(json.dumps({"images": images, "annotations": captions}))


def write_data(data, declared):
    write_coco(data / "coco-more", "captions_train.json", range(3))
    write_coco(data / "coco-originals", "captions_dev.json", range(100, 104))
    write_coco(data / "coco-originals", "captions_test.json", range(104, 106))
    boxes = "".join(f"{n},block,0,0.25,0.5,0.75\n" for n in range(3))
    (data / "coco-more/boxes.csv").write_text(f"image_id,object,left,top,right,bottom\n{boxes}")
    (data / "imagenet").mkdir()
    rows = []
    for n in (*range(12), *DEV):
        (colour, side), file = KINDS[n % len(KINDS)], f"imagenet/n01440764_{n}.png"
        scene(colour, side, seed=n + 10).save(data / file)
        german = f"Ein Klotz liegt {'links' if side == 'left' else 'rechts'}."
        rows.append({"file": file, "keywords": colour, "en": sentence(colour, side), "de": german})
    write_labels(declared, CAPTIONS, [*rows[0]], rows)
    judged = [
        {"file": row["file"], "model": model, "caption": text, "false": false}
        for row in rows[-len(DEV) :]
        for model in ("en", "en-large")
        for text, false in ((row["en"], ""), ("A kite on a box.", "kite box"))
    ]
    write_labels(declared, JUDGEMENTS, [*judged[0]], judged)


def write_settings(declared):
    shutil.copytree(HERE / "models", declared / "models")
    (declared / "tags.txt").write_text(TAGS)
    (declared / "translations").mkdir()
    (declared / "translations/de.toml").write_text('[tags]\nblock = ["Klotz"]')
    coco = Declared().sources()["coco-more"].model_dump(mode="json", exclude_defaults=True)
    own = {"folder": "imagenet", "origin": "a test", "credit": "Blocks", "terms": "CC0"}
    (declared / "sources.toml").write_text(tomli_w.dumps({"coco-more": coco, "blocks": own}))
    for name in ("en", *NAMES):
        settings = Declared().model(name).model_dump(exclude_defaults=True)
        if name == "en-fast":
            settings["distilled_on"] = 8
        else:
            english = SMALL | {"other_style": "coco-more"} if name != "de" else {"min_count": 1}
            settings["training"] |= QUICK | english
        if name == "de":
            settings["then"] = {"training": settings["training"] | {"epochs": 1}}
        (declared / f"models/{name}.toml").write_text(tomli_w.dumps(settings))


@pytest.mark.usefixtures("hub")
def test_every_stage_runs_and_runs_again_only_when_its_inputs_change(tmp_path):
    data, runs, store, declared = (
        tmp_path / name for name in ("data", "runs", "store", "settings")
    )
    write_settings(declared)
    write_data(data, declared)
    store.mkdir()

    def made(*names):
        before = {*runs.rglob("*.safetensors")}
        build(data, runs, [*names], store, declared)
        return sorted(
            file.name.rpartition("-")[0] for file in {*runs.rglob("*.safetensors")} - before
        )

    assert {"tagger-siglip", "tagger-swin-t", "en", "en-large", "de"} < set(made(*NAMES))
    english, large, german = (
        Captioner.load(store / name).caption(scene(seed=99), tags=3)
        for name in ("en", "en-large", "de")
    )
    assert "block" in english.caption and "block" in large.caption and "Klotz" in german.caption
    assert english.confidence > 0.5 and read_bundle(store / "en").estimator.word_errors
    assert "Klotz" in [tag.name for tag in german.tags]
    assert not (store / "de/tagger.safetensors").exists()
    assert "photos from a test | Blocks | CC0 |" in (store / "en/README.md").read_text("utf-8")

    file = declared / "models/en.toml"
    file.write_text(file.read_text().replace("epochs = 12", "epochs = 13"))
    assert made("en") == ["en"]
    assert "block" in Captioner.load(store / "en-fast").caption(scene(seed=99)).caption
    assert made("en-fast") == []
    en, fast = (read_bundle(store / name) for name in ("en", "en-fast"))
    assert en.manifest.files.items() < fast.manifest.files.items()
