"""From the name that a user gives an encoder to exact weights and their preprocessing."""

from swincap.errors import InvalidOptionError
from swincap.hub import download_encoder
from swincap.manifest import EncoderSpec, Preprocessing
from swincap.weights import sha256_of
from training.recipe import Recipe

# Short name: timm's architecture, and the repository and revision of its weights.
_KNOWN = {
    "swin-t": (
        "swin_tiny_patch4_window7_224",
        "timm/swin_tiny_patch4_window7_224.ms_in22k_ft_in1k",
        "d80a6aa3419a7f825d780d7dfe7fbf78f4a65039",
    ),
    "swin-t-1k": (
        "swin_tiny_patch4_window7_224",
        "microsoft/swin-tiny-patch4-window7-224",
        "d00d478bfaf1f417d34a1186673ad4b4be264c51",
    ),
    "swin-b": (
        "swin_base_patch4_window7_224",
        "microsoft/swin-base-patch4-window7-224",
        "20d6c26ef6455d36c0a78671d787c5da57513d4b",
    ),
    "vit-b": (
        "vit_base_patch16_224",
        "google/vit-base-patch16-224",
        "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
    ),
    "resnet-50": ("resnet50", "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}


def choose_encoder(recipe: Recipe) -> EncoderSpec:
    import timm  # takes seconds, which a mistake in a caption file should not wait for

    known = _KNOWN | {entry[0]: entry for entry in reversed(_KNOWN.values())}  # the first wins
    name, repository, revision = known.get(recipe.encoder.lower(), (recipe.encoder, None, None))
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # timm's word for an unknown tag after the dot
        config = None
    if config is None:
        raise InvalidOptionError(
            f"No encoder is named {name!r}. Use {', '.join(_KNOWN)} or a name that timm lists."
        )
    if recipe.encoder_weights:
        path, repository, revision = recipe.encoder_weights.absolute(), None, None
    elif repository := repository or config.hf_hub_id:
        path = download_encoder(repository, revision)
        revision = path.parent.name  # the hub's cache files a snapshot under its commit
    else:
        raise InvalidOptionError(f"timm has no weights for {name}. Give --encoder-weights.")
    return EncoderSpec(
        architecture=name.partition(".")[0],
        preprocessing=Preprocessing.model_validate(
            {
                "size": recipe.image_size or config.input_size[-1],
                "mean": config.mean,
                "std": config.std,
            }
        ),
        repository=repository,
        revision=revision,
        file=None if repository else str(path),
        sha256=sha256_of(path),
        cpu_precision=recipe.cpu_precision,
    )
