"""Fit the two taggers: SigLIP's from phrases and people's captions, and Swin's from SigLIP's.

Shapes: B photos, C feature width, T tags.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression, Ridge
from timm.data.imagenet_info import ImageNetInfo
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import Tagger, TagName
from swincap.encoders.weights import load_weights, locate
from swincap.features import cells_of
from swincap.text.languages.english import English
from swincap.text.tokens import tokenize
from training.built_in import photos
from training.built_in.sets import Features, Sets
from training.built_in.tag_list import Entry, entries
from training.built_in.text_tower import embed_phrases

COCO_NAMES = {"dining table": "table", "sports ball": "ball", "mouse": "computer mouse"}
COCO_NAMES |= {"hair drier": "hair dryer", "tv": "television", "remote": "remote control"}

_PLURALS = {"person": "people", "child": "children", "goose": "geese", "knife": "knives"}
_PLURALS |= {"leaf": "leaves", "shelf": "shelves", "wolf": "wolves"}
_FEWEST_FOR_A_PROBE = 25  # photos that show the tag
_UNMENTIONED = 0.3  # the weight of "absent" from a caption, where boxes of other photos are surer
# These are taken off the tags' logits in the softmax, or "playing music" would take a violin's
# share. Each tag's own confidence then gets most of its offset back.
_LOGIT_OFFSETS, _OFFSET_RESTORED = {"activity": 4.0, "place": 1.0}, 0.6
_PROBE_DECAY = 25.0


def tag_names(sentences: Sequence[str]) -> list[TagName]:
    """A tag gets a plural only if people write it."""
    counts, taken = Counter(" ".join(sentences).lower().split()), {e.name for e in entries()}

    def plural(name: str) -> str | None:
        *rest, last = name.split()
        regular = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|sh|ch|ato)$", r"\1e", last)) + "s"
        best = _PLURALS.get(last, regular)
        whole = " ".join([*rest, best])
        return whole if counts[best] > 2 and whole not in taken and "of" not in rest else None

    return [
        TagName(
            name=each.name,
            plural=plural(each.name) if each.countable else None,
            phrase=None if each.section in ("place", "activity") else phrase_of(each),
            synonyms=[*each.synonyms, *filter(None, map(plural, each.synonyms))],
        )
        for each in entries()
    ]


def phrase_of(entry: Entry, adjective: str = "") -> str:
    words = ["a"] * entry.countable + adjective.split() + entry.name.split()
    return " ".join(English().unfold_articles(words))


def class_phrases() -> list[tuple[str, int]]:
    """Each tag's own, and one for each ImageNet class of a tag that has several."""
    info, phrases = ImageNetInfo("imagenet-1k"), []
    for tag, each in enumerate(entries()):
        phrases.append((f"a photo of {phrase_of(each)}", tag))
        classes = each.classes[:: len(each.classes) // 12 + 1] if len(each.classes) > 1 else []
        names = (info.index_to_description(c, detailed=False).split(",")[0] for c in classes)
        phrases += [(f"a photo of a {name.lower()}, a type of {each.name}", tag) for name in names]
    return phrases


def imagenet_tags(paths: Sequence[Path]) -> dict[Path, int]:
    """Of the photos whose names begin with their class."""
    labels = ImageNetInfo("imagenet-1k").label_names()
    tags = {labels[c]: tag for tag, each in enumerate(entries()) for c in each.classes}
    return {
        p: tags[p.name[:9]] for p in paths if p.parent.name == "imagenet" and p.name[:9] in tags
    }


def fit_siglip_tagger(sets: Sets, siglip: Features, cache: Path) -> Tagger:
    names, pooled = tag_names(sets.sentences()), siglip(sets.training_photos)
    phrases, tag_of = zip(*class_phrases(), strict=True)
    vectors = embed_phrases(phrases, cache)
    scale = load_weights(locate(siglip.spec))["logit_scale"].exp() / pooled.norm(dim=-1).mean()
    weight = scale * (vectors - vectors.mean(0))
    some = sets.training_photos[::3]
    means = torch.stack([cells_of(siglip.cache.read([path])[0]).mean(0) for path in some])
    locator, _ = _ridge(means, siglip(some)[:, 0], 0.1)
    tagger = _tagger(names, [(weight, -_logit_offsets()[[*tag_of]], tag_of)], locator)
    labelled = imagenet_tags(sets.objects)
    truth = torch.nn.functional.one_hot(torch.tensor([*labelled.values()]), len(names))
    _calibrate(tagger, siglip([*labelled]), truth.float())
    tagger.intercept += _OFFSET_RESTORED * tagger.slope * _logit_offsets()
    labels, weights = _peoples_labels(sets, names)
    probed = (labels.sum(0) >= _FEWEST_FOR_A_PROBE).nonzero()[:, 0]
    # The other photos keep the probes from straying on pictures that no caption describes.
    guesses = tagger(pooled[len(labels) :])
    labels, weights = (
        torch.cat([labels, guesses]),
        torch.cat([weights, torch.full_like(guesses, 0.3)]),
    )
    weights[-len(guesses) :, [each.name for each in names].index("person")] = 0
    return _with_probes(tagger, pooled, labels, weights, probed)


def fit_swin_tagger(sets: Sets, siglip: Features, swin: Features, teacher: Tagger) -> Tagger:
    """Its own ImageNet classifier, beside a linear map of its features into SigLIP's space."""
    pooled, taught = swin(sets.training_photos), siglip(sets.training_photos)
    matrix, offset = _ridge(pooled[:, 0], taught[:, 0], 0.01)
    own, tag_of = load_weights(locate(swin.spec)), [len(teacher.names)] * 1000
    for tag, each in enumerate(entries()):
        for index in each.classes:
            tag_of[index] = tag
    classifiers = [
        (own["head.fc.weight"], own["head.fc.bias"], tag_of),
        (teacher.weight @ matrix, teacher.weight @ offset + teacher.bias, teacher.tag_of.tolist()),
    ]
    tagger, targets = _tagger(teacher.names, classifiers, torch.empty(0)), teacher(taught)
    others = slice(len(sets.described), None)
    _calibrate(tagger, pooled[others], targets[others])
    tagger.intercept += _OFFSET_RESTORED * tagger.slope * _logit_offsets()
    labels, _ = _peoples_labels(sets, teacher.names)
    targets[: len(labels)] = (targets[: len(labels)] + labels) / 2
    return _with_probes(tagger, pooled, targets, torch.ones_like(targets), teacher.probed)


def _logit_offsets() -> Tensor:
    return torch.tensor([_LOGIT_OFFSETS.get(each.section, 0.0) for each in entries()])


def _tagger(
    names: Sequence[TagName],
    classifiers: Sequence[tuple[Tensor, Tensor, Sequence[int]]],
    locator: Tensor,
) -> Tagger:
    weights, biases, tags = zip(*classifiers, strict=True)
    tensors = {
        "weight": torch.cat(weights),
        "bias": torch.cat(biases),
        "sizes": torch.tensor([*map(len, biases)]),
        "tag_of": torch.cat([*map(torch.tensor, tags)]),
        "slope": torch.ones(len(names)),
        "intercept": torch.zeros(len(names)),
        "probes": torch.zeros(0, weights[0].shape[1]),
        "probed": torch.zeros(0, dtype=torch.long),
        "locator": locator,
    }
    return Tagger(names, tensors)


def _calibrate(tagger: Tagger, pooled: Tensor, targets: Tensor) -> None:
    """Platt scaling, one for all tags, on each photo's five strongest beliefs."""
    beliefs, tags = tagger.beliefs(pooled).topk(5)
    chances, inputs = targets.gather(1, tags).flatten(), beliefs.view(-1, 1).repeat(2, 1)
    sides = [1] * len(chances) + [0] * len(chances)
    model = LogisticRegression().fit(inputs, sides, torch.cat([chances, 1 - chances]).numpy())
    tagger.slope.fill_(model.coef_.item())
    tagger.intercept.fill_(model.intercept_.item())


def _peoples_labels(sets: Sets, names: Sequence[TagName]) -> tuple[Tensor, Tensor]:
    """(B, T): whether a described photo's captions or boxes have a tag, and that label's weight."""
    mentions, index = Mentions(names), {each.name: tag for tag, each in enumerate(names)}
    boxes = photos.coco_boxes(sets.data)
    tag_of = {name: index[COCO_NAMES.get(name, name)] for each in boxes.values() for name in each}
    labels = torch.zeros(len(sets.described), len(names))
    weights, boxed = torch.ones_like(labels), [*tag_of.values()]
    for row, example in enumerate(sets.described):
        for caption in example.rows:
            labels[row, [*mentions(tokenize(caption.caption, "en", keep_numbers=False))]] = 1
        if example.rows[0].file.name == "coco":
            labels[row, boxed] = 0
            labels[row, [tag_of[name] for name in boxes[int(example.path.stem)]]] = 1
        else:
            weights[row, boxed] = labels[row, boxed].clamp(min=_UNMENTIONED)
    people = [tag for tag, each in enumerate(entries()) if each.name in ("child", "baby", "crowd")]
    labels[:, index["person"]] = labels[:, [index["person"], *people]].amax(1)
    return labels, weights


def _with_probes(
    tagger: Tagger, pooled: Tensor, labels: Tensor, weights: Tensor, probed: Tensor
) -> Tagger:
    """Logistic regressions, fitted together since their labels are soft and their inputs shared."""
    beliefs, inputs = tagger.beliefs(pooled)[:, probed], pooled[:, 0]
    mean, deviation = inputs.mean(0), (inputs - inputs.mean(0)).std()
    inputs, labels, weights = (inputs - mean) / deviation, labels[:, probed], weights[:, probed]
    usual = beliefs.mean(0)
    probes = torch.zeros(len(probed), inputs.shape[1], requires_grad=True)
    slope, intercept = (
        tagger.slope[probed].requires_grad_(),
        labels.mean(0).logit().requires_grad_(),
    )
    optimizer = torch.optim.Adam([probes], 3e-3)
    optimizer.add_param_group({"params": [slope, intercept], "lr": 0.05})
    steps = 400
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in torch.randint(len(inputs), (steps, 1024), generator=torch.manual_seed(0)):
        logits = slope * (beliefs[rows] - usual) + intercept + inputs[rows] @ probes.T
        loss = binary_cross_entropy_with_logits(
            logits, labels[rows], weights[rows], reduction="sum"
        )
        optimizer.zero_grad()
        (loss / len(rows) + _PROBE_DECAY * probes.square().sum() / len(inputs)).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        probes = (probes / deviation).half().float()  # as stored, before the intercept rests on it
        tagger.slope[probed] = slope
        tagger.intercept[probed] = intercept - slope * usual - probes @ mean
    return Tagger(tagger.names, tagger.tensors() | {"probes": probes, "probed": probed})


def _ridge(inputs: Tensor, targets: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    model = Ridge(strength * len(inputs) * float(inputs.var(0).mean())).fit(
        inputs.numpy(), targets.numpy()
    )
    return torch.from_numpy(model.coef_).float(), torch.from_numpy(model.intercept_).float()
