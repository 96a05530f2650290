import torch

from swincap.analysis.tagger import Tagger, TagName
from training.built_in.probes import Probing

PHOTOS, WIDTH = 120, 256


def probing(labels, pooled):
    tensors = {
        "weight": torch.zeros(2, WIDTH),
        "bias": torch.zeros(2),
        "sizes": torch.tensor([2]),
        "tag_of": torch.arange(2),
        "slope": torch.ones(2),
        "intercept": torch.zeros(2),
        "probes": torch.zeros(0, WIDTH),
        "probed": torch.zeros(0, dtype=torch.long),
        "locator": torch.empty(0),
    }
    tagger = Tagger([TagName(name="seen"), TagName(name="chance")], tensors)
    return Probing(tagger, pooled, labels, torch.ones_like(labels), torch.arange(2))


def test_cross_fitted_tags_know_what_a_photo_shows_and_not_what_it_was_labelled():
    random = torch.manual_seed(0)
    labels = torch.randint(2, (PHOTOS, 2), generator=random).float()
    pooled = torch.randn(PHOTOS, 1, WIDTH, generator=random)
    pooled[:, 0, :32] += labels[:, :1]
    own = probing(labels, pooled)

    def right(tags):
        return ((tags > 0.5) == labels).float().mean(0).tolist()

    assert min(right(own.fitted()(pooled))) > 0.85
    seen, chance = right(own.cross_fitted())
    assert seen > 0.9 and chance < 0.65
