"""Give a decoder the encoder's ImageNet classifier, and the words that name each class."""

import torch

from swincap.decoders.logit_bias import CLASSES, WORDS_A_CLASS, ClassBias
from swincap.encoders.weights import load_weights, locate
from swincap.errors import InvalidOptionError
from swincap.specs import EncoderSpec
from swincap.text.tokens import tokenize
from swincap.text.vocabulary import UNKNOWN, Vocabulary

_CLASSIFIERS = ("classifier", "head.fc", "head", "fc")


def copy_classifier(hints: ClassBias, encoder: EncoderSpec) -> None:
    weights, shape = load_weights(locate(encoder)), hints.classifier.weight.shape
    for name in _CLASSIFIERS:
        if weights.get(f"{name}.weight", torch.empty(0)).shape == shape:
            hints.classifier.load_state_dict(
                {k: weights[f"{name}.{k}"] for k in ("weight", "bias")}
            )
            return
    raise InvalidOptionError(
        f"--class-hints needs an ImageNet classifier on the features, and these weights of "
        f"{encoder.architecture} have none."
    )


def name_classes(hints: ClassBias, vocabulary: Vocabulary) -> None:
    """By the last word of each of a class's names, and its plural: a "sports car" is a car."""
    from timm.data.imagenet_info import ImageNetInfo

    info = ImageNetInfo("imagenet-1k")
    hints.names.zero_()
    for index in range(CLASSES):
        names = info.index_to_description(index, detailed=False).split(",")
        nouns = [words[-1] for name in names if (words := tokenize(name, "en", keep_numbers=False))]
        forms = dict.fromkeys(noun + ending for noun in nouns for ending in ("", "s", "es"))
        ids = [each for each in vocabulary.encode(forms) if each != UNKNOWN][:WORDS_A_CLASS]
        hints.names[index, : len(ids)] = torch.tensor(ids)
