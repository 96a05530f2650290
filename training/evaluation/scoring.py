"""BLEU, ROUGE-L and CIDEr-D by pycocoevalcap, x100, on lower-case words with no punctuation."""

from collections.abc import Iterable, Sequence

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from swincap.text.tokens import tokenize
from training.data.words import with_spaces

Scores = dict[str, float]

LABELS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}


def score(captions: Sequence[str], references: Sequence[Iterable[str]], language: str) -> Scores:
    """CIDEr weighs words by the whole set, so it is 0 for a photo scored alone."""
    truth, written = for_scorers(captions, references, language)
    bleu, _ = Bleu(4).compute_score(truth, written, verbose=0)
    rest = [scorer.compute_score(truth, written)[0] for scorer in (Rouge(), Cider())]
    return {name: round(100 * float(v), 2) for name, v in zip(LABELS, [*bleu, *rest], strict=True)}


def cider_of_each(
    captions: Sequence[str], references: Sequence[Iterable[str]], language: str
) -> list[float]:
    return [
        100 * float(v)
        for v in Cider().compute_score(*for_scorers(captions, references, language))[1]
    ]


def for_scorers(
    captions: Sequence[str], references: Sequence[Iterable[str]], language: str
) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    truth = {
        i: [normalised(text, language) for text in texts] for i, texts in enumerate(references)
    }
    return truth, {i: [normalised(text, language)] for i, text in enumerate(captions)}


def normalised(sentence: str, language: str) -> str:
    """A sentence with no words becomes one mark, since the scorers cannot take an empty one."""
    return " ".join(tokenize(with_spaces(sentence), language, keep_numbers=True)) or "-"


def summary(scores: Scores) -> str:
    return "  ".join(f"{label} {scores[name]:.1f}" for name, label in LABELS.items())
