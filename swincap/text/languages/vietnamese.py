"""The rules of Vietnamese: which syllables are possible, and where the tone mark goes."""

import functools
import re
import unicodedata

from swincap.text.languages.language import Language, values_of

_TONE = re.compile("[\u0300\u0301\u0303\u0309\u0323]")  # grave, acute, tilde, hook, dot
_SEGMENTED = re.compile(r"(?<=[^\W\d_])_(?=[^\W\d_])")  # cầu_thủ
_STOP_TONES = ("\u0301", "\u0323")
_ONSET = "ngh|ng|nh|ch|gh|gi|kh|ph|qu|th|tr|[bcdđghklmnprstvx]"
_OPEN = (
    "a e ê i o ô ơ u ư y ai ao au ay âu ây eo êu ia iu oa oe oi ôi ơi ua uê ui uy uơ ưa ưi ưu "
    "iêu oai oao oay oeo uây uôi uya uyu ươi ươu yêu ya yu"
).split()
_CLOSED = "a ă â e ê i o ô ơ u ư y iê oa oă oe oo ôô uâ uê uô uy ươ yê uyê".split()
_SYLLABLE = re.compile(
    f"({_ONSET})?(?:({'|'.join(_OPEN)})|({'|'.join(_CLOSED)})(ch|ng|nh|[cmnpt]))"
)


class Vietnamese(Language):
    with_text, graphic = " có dòng chữ “{}”", "một hình ảnh"
    function_words = frozenset(
        "một những các mỗi và hoặc nhưng với của là đang đã sẽ được bị ở tại trên dưới trong để "
        "khi mà từ bằng về cho vào cùng rất có".split()
    )
    attributes = (values_of("đỏ cam vàng xanh tím hồng nâu đen trắng xám"), values_of("hai ba bốn"))
    syllabic = True

    def normalize(self, text: str) -> str:
        return _SEGMENTED.sub(" ", text)

    def respell(self, word: str) -> str:
        return respell(word)

    def is_syllable(self, word: str) -> bool:
        return is_syllable(word)


def is_syllable(word: str) -> bool:
    """Whether a lower-case word is one that Vietnamese spelling allows."""
    bare, tones = _without_tones(word)
    if len(tones) > 1 or not _SYLLABLE.fullmatch(bare):
        return False
    return not bare.endswith(("c", "ch", "p", "t")) or tones in _STOP_TONES


@functools.lru_cache(maxsize=2**16)
def respell(word: str) -> str:
    """Give one spelling to what keyboards type in several: hoá is hóa, and ðoàn is đoàn."""
    word = word.replace("ð", "đ")
    bare, tones = _without_tones(word)
    parts = _SYLLABLE.fullmatch(bare)
    if len(tones) != 1 or not parts:
        return word
    onset, vowels, ending = parts[1] or "", parts[2] or parts[3], parts[4]
    marked = [i for i, vowel in enumerate(vowels) if vowel in "ăâêôơư"]
    if marked:
        index = marked[-1]
    elif ending or len(vowels) == 1:
        index = len(vowels) - 1
    else:
        index = len(vowels) - 2
    cut = len(onset) + index + 1
    return unicodedata.normalize("NFC", bare[:cut] + tones + bare[cut:])


def _without_tones(word: str) -> tuple[str, str]:
    letters = unicodedata.normalize("NFD", word)
    return unicodedata.normalize("NFC", _TONE.sub("", letters)), "".join(_TONE.findall(letters))
