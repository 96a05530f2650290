"""From the name that a user gives an encoder to exact weights and their preprocessing."""

from swincap.encoders.weights import download, sha256_of
from swincap.errors import InvalidOptionError
from swincap.specs import EncoderSpec, Preprocessing
from training.recipe import Recipe


def choose_encoder(recipe: Recipe) -> EncoderSpec:
    import timm  # takes seconds, which a mistake in a caption file should not wait for

    from swincap.encoders.families import PRETRAINED

    by_architecture = {e.architecture: e for e in reversed(PRETRAINED.values()) if not e.family}
    name, repository, revision, family = (PRETRAINED | by_architecture).get(
        recipe.encoder.lower(), (recipe.encoder, None, None, None)
    )
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # timm's word for an unknown tag after the dot
        config = None
    if config is None:
        raise InvalidOptionError(
            f"No encoder is named {name!r}. Use {', '.join(PRETRAINED)} or a name that timm lists."
        )
    if recipe.encoder_weights:
        path, repository, revision = recipe.encoder_weights.absolute(), None, None
    elif repository := repository or config.hf_hub_id:
        path = download(repository, revision)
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
        family=family,
    )
