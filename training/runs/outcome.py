"""What a finished run found, kept in its folder so that a study can be resumed run by run."""

import contextlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from swincap.bundles.reading import read_bundle
from swincap.errors import ModelError
from training.evaluation.mistakes import Confusion
from training.evaluation.scoring import Scores
from training.fitting.checkpoints import Epoch

OUTCOME = "outcome.json"


class Outcome(BaseModel):
    format_version: Literal[1] = 1
    identity: str  # of the data and the settings
    digest: str = ""  # of the bundle
    history: list[Epoch]
    kept_epoch: int
    scores: dict[str, Scores]
    test_captions: dict[str, str]  # by the photo's path
    verdict: list[str] = []
    confusions: list[Confusion] = []  # the commonest, of captions that follow a pattern


def run_folder(bundle: Path) -> Path:
    """Beside the bundle and not in it, since it holds photos and captions from the user's data."""
    place = bundle.resolve()
    return place.with_name(f"{place.name}.run")


def runs_begun(bundle: Path) -> set[str]:
    """The identities of the runs that have left a checkpoint or an outcome."""
    folder = run_folder(bundle)
    found = {file.stem.partition("-")[2] for file in folder.glob("checkpoint-*.safetensors")}
    with contextlib.suppress(OSError, ValueError):
        found.add(Outcome.model_validate_json((folder / OUTCOME).read_bytes()).identity)
    return found


def read_outcome(bundle: Path, identity: str) -> Outcome | None:
    """None unless this very run finished, and its bundle is still there."""
    try:
        outcome = Outcome.model_validate_json((run_folder(bundle) / OUTCOME).read_bytes())
        found = read_bundle(bundle)
        same = outcome.identity == identity and outcome.digest in (
            found.digest,
            found.former_digest,
        )
    except (OSError, ValueError, ModelError):
        return None
    return outcome if same else None
