"""Whether a run worked, in plain words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swincap.bundles.bundle import Bundle
from training.data.corpus import Corpus, Example
from training.evaluation.adaptation import share_taken
from training.evaluation.baselines import best_constant
from training.evaluation.captioning import Evaluator
from training.evaluation.scoring import cider_of_each

Values = NDArray[np.float64]

_RESAMPLES = 1000
_FEWEST_PHOTOS, _MOST_PHOTOS, _FEW_PHOTOS = 3, 1000, 30
_GAP = 0.15  # of the score on training photos: a smaller lead over new ones is no sign of much


def verdict(
    bundle: Bundle, corpus: Corpus, own: Evaluator, start: tuple[str, Evaluator] | None
) -> list[str]:
    """`start` names the model that it was adapted from."""
    split = "test" if corpus.part("test") else "dev"
    photos = _sample(corpus.part(split), _MOST_PHOTOS)
    forgotten = [_forgotten(bundle, start[0])] if start else []
    if len(photos) < _FEWEST_PHOTOS:
        return [
            f"Too few photos were held out to tell whether it worked: {len(photos)}.",
            *forgotten,
            "More photos would help. A useful model needs a few hundred.",
        ]
    language = bundle.manifest.language

    def scores_of(captions: Sequence[str], examples: Sequence[Example] = photos) -> Values:
        return np.array(cider_of_each(captions, [e.references for e in examples], language))

    taught = [each for each in corpus.part("train") if each.references]
    scores, constant = scores_of(own.captions(photos)), best_constant(taught or photos, language)
    rivals = {f'Always writing "{constant}"': scores_of([constant] * len(photos))}
    if start:
        rivals = {f"The starting model, {start[0]},": scores_of(start[1].captions(photos))} | rivals
    leads = [_interval(scores - each) for each in rivals.values()]
    low, high = _interval(scores)
    lines = [
        f"{_opinion(leads)} CIDEr on {len(photos)} {split} photos is {scores.mean():.1f} "
        f"(95% interval {low:.1f} to {high:.1f})."
    ]
    for (name, each), (low, high) in zip(rivals.items(), leads, strict=True):
        lines += [f"{name} scores {each.mean():.1f}. The lead is {low:+.1f} to {high:+.1f}."]
    seen = _sample(taught, len(photos))
    if len(seen) < _FEWEST_PHOTOS:
        return lines + forgotten
    return [*lines, *forgotten, _advice(scores_of(own.captions(seen), seen), scores)]


def _sample(examples: Sequence[Example], count: int) -> list[Example]:
    return [
        examples[i] for i in sorted(np.random.default_rng(0).permutation(len(examples))[:count])
    ]


def _means(values: Values, seed: int = 0) -> Values:
    """Of bootstrap resamples."""
    means: Values = np.random.default_rng(seed).choice(values, (_RESAMPLES, len(values))).mean(1)
    return means


def _interval(values: Values) -> tuple[float, float]:
    low, high = np.percentile(_means(values), [2.5, 97.5])
    return float(low), float(high)


def _opinion(leads: Sequence[tuple[float, float]]) -> str:
    if all(low > 0 for low, _ in leads):
        return "It worked."
    if any(high <= 0 for _, high in leads):
        return "It did not work."
    return "It is not clear that it worked."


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
