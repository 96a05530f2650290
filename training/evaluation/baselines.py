"""What a model has to beat."""

from collections.abc import Sequence

from swincap.text.vocabulary import Vocabulary
from training.data.corpus import Example
from training.evaluation.cider import CiderReward
from training.evaluation.scoring import normalised

_MOST_PHOTOS = 1000


def best_constant(examples: Sequence[Example], language: str) -> str:
    """The reference that scores best for all of these photos, or for a sample of many."""
    examples = examples[:: len(examples) // _MOST_PHOTOS + 1]
    words = {text: normalised(text, language).split() for e in examples for text in e.references}
    vocabulary = Vocabulary(word for each in words.values() for word in each)
    ids = {text: vocabulary.encode(each) for text, each in words.items()}
    truths = [[ids[text] for text in each.references] for each in examples]
    totals = CiderReward(truths).totals([*ids.values()], truths)
    return max(zip(totals, ids, strict=True))[1]
