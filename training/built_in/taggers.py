"""The two taggers' classifiers and labels: SigLIP's from phrases, and Swin's from SigLIP's.

Shapes: B photos, C feature width, T tags.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression, Ridge
from timm.data.imagenet_info import ImageNetInfo
from torch import Tensor

from swincap.analysis.tagger import Tagger, TagName
from swincap.encoders.weights import load_weights, locate
from swincap.features import cells_of
from training.built_in.features import Features
from training.built_in.probes import Probing
from training.built_in.tag_labels import TagLabels
from training.built_in.tag_list import Entry, phrase_of
from training.built_in.text_tower import embed_phrases

_FEWEST_FOR_A_PROBE = 25  # photos that show the tag
# These are taken off the tags' logits in the softmax, or "playing music" would take a violin's
# share. Each tag's own confidence then gets most of its offset back.
_LOGIT_OFFSETS, _OFFSET_RESTORED = {"activity": 4.0, "place": 1.0}, 0.6
_PHOTOS_FOR_THE_LOCATOR = 4000


def class_phrases(listed: Sequence[Entry]) -> list[tuple[str, int]]:
    """Each tag's own, and one for each ImageNet class of a tag that has several.

    A colour has none, so its probe alone speaks for it.
    """
    info, phrases = ImageNetInfo("imagenet-1k"), []
    for tag, each in enumerate(listed):
        if each.section != "colour":
            phrases.append((f"a photo of {phrase_of(each)}", tag))
        classes = each.classes[:: len(each.classes) // 12 + 1] if len(each.classes) > 1 else []
        names = (info.index_to_description(c, detailed=False).split(",")[0] for c in classes)
        phrases += [(f"a photo of a {name.lower()}, a type of {each.name}", tag) for name in names]
    return phrases


def siglip_probing(labels: TagLabels, siglip: Features, cache: Path) -> Probing:
    listed, pooled = labels.entries, siglip.pooled(labels.paths)
    phrases, tag_of = zip(*class_phrases(listed), strict=True)
    vectors = embed_phrases(phrases, cache)
    scale = load_weights(locate(siglip.spec))["logit_scale"].exp() / pooled.norm(dim=-1).mean()
    weight = scale * (vectors - vectors.mean(0))
    every = len(pooled) // _PHOTOS_FOR_THE_LOCATOR + 1
    means = torch.cat([cells_of(siglip.grids([path])).mean(1) for path in labels.paths[::every]])
    locator, _ = _ridge(means, pooled[::every, 0], 0.1)
    tagger = _tagger(labels.names, [(weight, -_logit_offsets(listed)[[*tag_of]], tag_of)], locator)
    rows, tags = _imagenet_tags(labels.paths, listed)
    truth = torch.nn.functional.one_hot(torch.tensor(tags), len(listed))
    _calibrate(tagger, listed, pooled[rows], truth.float())
    is_colour = torch.tensor([each.section == "colour" for each in listed])
    probed = ((labels.shown.sum(0) >= _FEWEST_FOR_A_PROBE) | is_colour).nonzero()[:, 0]
    return Probing(tagger, pooled, labels.shown[:, probed], labels.weights[:, probed], probed)


def swin_probing(
    labels: TagLabels, swin: Features, teacher: Tagger, taught: Tensor, rows: Sequence[int]
) -> Probing:
    """Its own ImageNet classifier, beside a linear map of its features into SigLIP's space.

    `taught` is SigLIP's pooled features of the photos at those `rows`.
    """
    pooled, probed = swin.pooled(labels.paths), teacher.probed
    matrix, offset = _ridge(pooled[rows, 0], taught[:, 0], 0.01)
    own, tag_of = load_weights(locate(swin.spec)), [len(teacher.names)] * 1000
    for tag, each in enumerate(labels.entries):
        for index in each.classes:
            tag_of[index] = tag
    classifiers = [
        (own["head.fc.weight"], own["head.fc.bias"], tag_of),
        (teacher.weight @ matrix, teacher.weight @ offset + teacher.bias, teacher.tag_of.tolist()),
    ]
    tagger, guesses = _tagger(teacher.names, classifiers, torch.empty(0)), teacher(taught)
    _calibrate(tagger, labels.entries, pooled[rows], guesses)
    targets, weights = labels.shown[:, probed].float(), labels.weights[:, probed].float()
    targets[rows] = (targets[rows] * weights[rows] + guesses[:, probed]) / (weights[rows] + 1)
    weights[rows] = (weights[rows] + 1) / 2
    return Probing(tagger, pooled, targets, weights, probed)


def _imagenet_tags(paths: Sequence[Path], listed: Sequence[Entry]) -> tuple[list[int], list[int]]:
    """The rows of ImageNet's sample photos, whose names begin with their class, and their tags."""
    labels = ImageNetInfo("imagenet-1k").label_names()
    tags = {labels[c]: tag for tag, each in enumerate(listed) for c in each.classes}
    rows = [n for n, p in enumerate(paths) if p.parent.name == "imagenet" and p.name[:9] in tags]
    return rows, [tags[paths[row].name[:9]] for row in rows]


def _logit_offsets(listed: Sequence[Entry]) -> Tensor:
    return torch.tensor([_LOGIT_OFFSETS.get(each.section, 0.0) for each in listed])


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


def _calibrate(tagger: Tagger, listed: Sequence[Entry], pooled: Tensor, targets: Tensor) -> None:
    """Platt scaling, one for all tags, on each photo's five strongest beliefs."""
    beliefs, tags = tagger.beliefs(pooled).topk(5)
    chances, inputs = targets.gather(1, tags).flatten(), beliefs.view(-1, 1).repeat(2, 1)
    sides = [1] * len(chances) + [0] * len(chances)
    model = LogisticRegression().fit(inputs, sides, torch.cat([chances, 1 - chances]).numpy())
    tagger.slope.fill_(model.coef_.item())
    tagger.intercept.fill_(model.intercept_.item())
    tagger.intercept += _OFFSET_RESTORED * tagger.slope * _logit_offsets(listed)
    tagger.slope[[each.section == "colour" for each in listed]] = 0


def _ridge(inputs: Tensor, targets: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    model = Ridge(strength * len(inputs) * float(inputs.var(0).mean())).fit(
        inputs.numpy(), targets.numpy()
    )
    return torch.from_numpy(model.coef_).float(), torch.from_numpy(model.intercept_).float()
