"""Whether a run worked, in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swincap.bundles.bundle import Bundle
from training.data.corpus import Corpus, Example
from training.evaluation.adaptation import share_taken
from training.evaluation.baselines import best_constant
from training.evaluation.captioning import Evaluator
from training.evaluation.mistakes import Confusion, confusions, is_exact, is_formulaic
from training.evaluation.scoring import cider_of_each

Values = NDArray[np.float64]

_RESAMPLES = 1000
_FEWEST_PHOTOS, _MOST_PHOTOS, _FEW_PHOTOS = 3, 1000, 30
_FIT_SHARE = 0.7  # of captions that follow a pattern, exactly right
_FIT_CIDER = 50  # of other captions; en scores about 60 on Flickr8k
_CONFUSIONS = 5
_GAP = 0.15  # of the score on training photos: a smaller lead over new ones is no sign of much


class Trial(NamedTuple):
    """Photos, and the captions written for them by a model that did not train on them."""

    name: str  # how they were held out
    photos: list[Example]
    captions: list[str]
    advice: Sequence[str] = ()  # on what would help, where that was measured


def held_out_trial(corpus: Corpus, own: Evaluator) -> Trial:
    split = "test" if corpus.part("test") else "dev"
    photos = _sample(corpus.part(split), _MOST_PHOTOS)
    return Trial(split, photos, own.captions(photos))


def verdict(
    bundle: Bundle,
    corpus: Corpus,
    trial: Trial,
    own: Evaluator,
    start: tuple[str, Evaluator] | None,
) -> tuple[list[str], list[Confusion]]:
    """Its lines, and the confusions that they name. `start` is the model that was adapted."""
    photos, language = trial.photos, bundle.manifest.language
    forgotten = [_forgotten(bundle, start[0])] if start else []
    if len(photos) < _FEWEST_PHOTOS:
        return [
            f"Too few photos were held out to tell whether it worked: {len(photos)}.",
            *forgotten,
            "More photos would help: some dozens for captions that follow a pattern, and a few "
            "hundred for others.",
        ], []

    def scores_of(captions: Sequence[str], examples: Sequence[Example] = photos) -> Values:
        return np.array(cider_of_each(captions, [e.references for e in examples], language))

    taught = [each for each in corpus.part("train") if each.references]
    scores, constant = scores_of(trial.captions), best_constant(taught or photos, language)
    rivals = {f'Always writing "{constant}"': scores_of([constant] * len(photos))}
    if start:
        rivals = {f"The starting model, {start[0]},": scores_of(start[1].captions(photos))} | rivals
    leads = [interval(scores - each) for each in rivals.values()]
    low, high = interval(scores)
    cider = f"CIDEr is {scores.mean():.1f} (95% interval {low:.1f} to {high:.1f})."
    right = sum(is_exact(*pair, language) for pair in zip(trial.captions, photos, strict=True))
    exact = f"{right} of {len(photos)} {trial.name} captions were exactly right"
    confused = []
    if is_formulaic(corpus.examples, language):
        low, high = _wilson_interval(right, len(photos))
        reaches = right >= _FIT_SHARE * len(photos)
        opinion = _opinion(leads, f"{_FIT_SHARE:.0%} right", reaches=reaches, is_sure=low > 0.5)
        lines = [
            f"{opinion} {exact}: {right / len(photos):.0%} (95% interval {low:.0%} to {high:.0%})."
        ]
        if confused := confusions(trial.captions, photos, language)[:_CONFUSIONS]:
            listed = ", ".join(f"{each} ({len(each.photos)})" for each in confused)
            lines += [f"The commonest mistakes were {listed}. The report shows their photos."]
        lines += [cider]
    else:
        reaches, is_sure = scores.mean() >= _FIT_CIDER, len(photos) >= _FEW_PHOTOS
        opinion = _opinion(leads, f"a CIDEr of {_FIT_CIDER}", reaches=reaches, is_sure=is_sure)
        lines = [f"{opinion} {cider}", f"{exact}, which says little of freely written ones."]
    for (name, each), (low, high) in zip(rivals.items(), leads, strict=True):
        lines += [f"{name} scores {each.mean():.1f}. The lead is {low:+.1f} to {high:+.1f}."]
    advice, seen = trial.advice, _sample(taught, len(photos))
    if not advice and len(seen) >= _FEWEST_PHOTOS:
        advice = [_advice(scores_of(own.captions(seen), seen), scores)]
    return [*lines, *forgotten, *advice], confused


def _sample(examples: Sequence[Example], count: int) -> list[Example]:
    return [
        examples[i] for i in sorted(np.random.default_rng(0).permutation(len(examples))[:count])
    ]


def _means(values: Values, seed: int = 0) -> Values:
    """Of bootstrap resamples."""
    means: Values = np.random.default_rng(seed).choice(values, (_RESAMPLES, len(values))).mean(1)
    return means


def interval(values: Values) -> tuple[float, float]:
    """In which their mean lies, with 95% confidence."""
    low, high = np.percentile(_means(values), [2.5, 97.5])
    return float(low), float(high)


def _wilson_interval(right: int, count: int) -> tuple[float, float]:
    """Of a share. Unlike a bootstrap's, it stays wide when a handful are all right."""
    z = 1.96
    middle, spread = right + z**2 / 2, z * (right * (count - right) / count + z**2 / 4) ** 0.5
    return max(0, middle - spread) / (count + z**2), (middle + spread) / (count + z**2)


def _opinion(
    leads: Sequence[tuple[float, float]], bar: str, *, reaches: bool, is_sure: bool
) -> str:
    """`bar` is what a model that is fit to use reaches, and `is_sure` that enough photos say so."""
    if any(high <= 0 for _, high in leads):
        return "It did not work."
    if not all(low > 0 for low, _ in leads):
        return "It is not clear that it worked."
    if not reaches:
        return f"It learned, but is not fit to use unchecked, which takes {bar}."
    return "It worked." if is_sure else "It may have worked, but few photos were held out."


def _forgotten(bundle: Bundle, name: str) -> str:
    if not bundle.base:
        return f"{name} is not kept, so expect worse captions than it wrote of photos unlike yours."
    kept = f"Photos unlike yours get the captions of {name}, unchanged."
    if (share := share_taken(bundle)) is None:
        return kept
    return f"{kept} About {share:.0%} of the kinds of photo that it knew now get your model's."


def _advice(seen: Values, unseen: Values) -> str:
    """A model that does far better on its training photos has more to learn from further ones."""
    both = f"it scores {seen.mean():.1f} on photos that it trained on"
    gaps = _means(seen) - _means(unseen, seed=1)
    if gaps.mean() > _GAP * seen.mean() and np.percentile(gaps, 10) > 0:
        return f"More photos should help: {both}, well above new ones."
    if len(unseen) < _FEW_PHOTOS:
        return f"More photos would make this verdict surer: {both}, but the sample is small."
    return f"More photos alone may not help: {both}, much as on new ones. Try more --epochs."
