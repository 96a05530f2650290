import json
import logging

import pytest

from tests.conftest import ROOT
from training.data.language_detection import language_beside

KNOWN = json.loads((ROOT / "model_store/en/vocabulary.json").read_text("utf-8"))


@pytest.mark.parametrize(
    ("captions", "language"),
    [
        ("A plate of spaghetti carbonara|A pizza margherita|A cappuccino|A bowl of risotto", "en"),
        ("Quercus robur|Acer pseudoplatanus|Digitalis purpurea|Taraxacum officinale", "en"),
        ("Alfa Romeo Giulia|Lamborghini Aventador|Ferrari Testarossa|Maserati Quattroporte", "en"),
        ("Psoriasis vulgaris|Lichen planus|Erythema multiforme|Molluscum contagiosum", "en"),
        ("Ein Hund läuft über die Wiese.|Zwei Kinder spielen im Schnee.|Eine rote Jacke.", "de"),
        ("Un perro corre por la playa.|Dos niños juegan en la nieve.|Una chaqueta roja.", "es"),
        ("Một con chó đang chạy.|Áo khoác màu đỏ.", "vi"),
        ("一只狗在草地上跑。|红色的外套。", "zh"),
    ],
)
def test_the_bases_language_stands_unless_the_evidence_is_strong(captions, language, caplog):
    caplog.set_level(logging.INFO, "training")
    assert language_beside(captions.split("|"), "en", KNOWN) == language
    assert "--language" in caplog.text
