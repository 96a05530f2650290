"""The terms of use of a model's encoder, for its card."""

from swincap.specs import EncoderSpec
from training.features.encoder_choice import choose_encoder
from training.recipe import Recipe

_IMAGENET = "It was trained on ImageNet, whose photos are for non-commercial research and education"
# As each repository's card states them.
_TERMS = {
    "timm/swin_tiny_patch4_window7_224.ms_in22k_ft_in1k": ("MIT", _IMAGENET),
    "microsoft/swin-tiny-patch4-window7-224": ("Apache-2.0", _IMAGENET),
    "microsoft/swin-base-patch4-window7-224": ("Apache-2.0", _IMAGENET),
    "google/vit-base-patch16-224": ("Apache-2.0", _IMAGENET),
    "timm/resnet50.a1_in1k": ("Apache-2.0", _IMAGENET),
    "google/siglip-base-patch16-224": ("Apache-2.0", "Google trained it on pictures from the web"),
}


def encoder_terms(encoder: EncoderSpec, recipe: Recipe) -> str:
    """Of a model trained from scratch. A fine-tuned encoder has those of its first weights."""
    if recipe.fine_tune:
        encoder = choose_encoder(recipe)
    if not (repository := encoder.repository):
        return "Its weights came from a local file, and have the terms of that file's source"
    if repository not in _TERMS:
        return f"Those on the card of `{repository}`, on Hugging Face"
    licence, data = _TERMS[repository]
    return f"{licence}, by the card of `{repository}`. {data}"
