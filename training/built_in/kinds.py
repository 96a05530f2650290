"""Fit the classifier of kinds for an encoder."""

from collections.abc import Sequence
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression

from swincap.analysis.kinds import KINDS, KindClassifier
from training.built_in import photos
from training.built_in.sets import Features

_PHOTO_ODDS = 1.5  # added to the logit: most pictures are photos, and a plain caption says little


def fit_kinds(data: Path, features: Features, photographs: Sequence[Path]) -> KindClassifier:
    pictures = {kind: photos.pictures_in(data / "kinds/train" / kind) for kind in KINDS}
    pictures["drawing"] += photos.uncaptioned(data, photos.PAINTINGS)
    # Caltech-101 has many drawings among its photos.
    pictures["photo"] = [path for path in photographs if "caltech" not in path.parts]
    inputs = torch.cat([features(paths)[:, 0] for paths in pictures.values()])
    labels = [index for index, paths in enumerate(pictures.values()) for _ in paths]
    mean, deviation = inputs.mean(0), (inputs - inputs.mean(0)).std()
    model = LogisticRegression(C=0.003, class_weight="balanced", max_iter=500)
    model.fit(((inputs - mean) / deviation).numpy(), labels)
    weight = (torch.from_numpy(model.coef_).float() / deviation).half().float()
    bias = torch.from_numpy(model.intercept_).float() - weight @ mean
    bias[0] += _PHOTO_ODDS
    return KindClassifier(weight, bias)
