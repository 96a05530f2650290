"""The families of encoders. Importing them imports timm, which takes seconds."""

import timm

from swincap.encoders.families.family import Family
from swincap.encoders.families.siglip import Siglip
from swincap.encoders.families.smolvlm import SmolVlm
from swincap.encoders.families.swin import Swin
from swincap.encoders.families.vit import Vit
from swincap.errors import ModelError

FAMILIES: dict[str, Family] = {
    "swin": Swin(),
    "vit": Vit(),
    "siglip": Siglip(),
    "smolvlm": SmolVlm(),
    "other": Family(),  # last, since it has every architecture
}
PRETRAINED = {
    name: each for family in FAMILIES.values() for name, each in family.pretrained.items()
}


def family_of(architecture: str, name: str | None) -> Family:
    if not timm.is_model(architecture):
        raise ModelError(f"timm {timm.__version__} has no architecture {architecture!r}.")
    if name is None:
        return next(family for family in FAMILIES.values() if family.has(architecture))
    if name not in FAMILIES:
        raise ModelError(f"No family of encoders is named {name!r}. Upgrade swincap.")
    return FAMILIES[name]
