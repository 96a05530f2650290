"""The arguments and options that several subcommands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swincap.system.hardware import DeviceName
from training.recipe import Recipe

Sources = Annotated[
    list[Path],
    Argument(metavar="CAPTIONS...", help="Caption files, or folders with a .txt a photo."),
]
Source = Annotated[Path, Argument(metavar="CAPTIONS", help="A caption file, in any format.")]
ModelName = Annotated[str, Argument(metavar="BUNDLE", help="A bundle's folder, or a model's name.")]
Images = Annotated[
    list[Path] | None, Option(help="A folder of photos. May repeat. Else the caption file's.")
]
RecipeName = Annotated[
    str | None, Option(help="default, adapt, self-critical, swin-noise or soft-attention.")
]
Config = Annotated[Path | None, Option(help="A TOML file of settings. Flags win over it.")]
Init = Annotated[
    str | None, Option(help="A bundle or model name to adapt, growing its vocabulary.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a bundle, once training is done.")]
StudyFolder = Annotated[Path, Option(help="A folder for the runs and results.json.")]
Device = Annotated[DeviceName, Option(envvar="SWINCAP_DEVICE", help="Where to compute.")]
CacheDir = Annotated[Path | None, Option(help="For exports and features.")]
CacheLimit = Annotated[
    float,
    Option(min=0, envvar="SWINCAP_CACHE_LIMIT", help="GiB of features to keep when it is done."),
]
CACHE_LIMIT = 20.0  # some 280,000 photos, for Swin-T
ImageColumn = Annotated[str | None, Option(help=Recipe.model_fields["image_column"].description)]
CaptionColumn = Annotated[
    str | None, Option(help=Recipe.model_fields["caption_column"].description)
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
