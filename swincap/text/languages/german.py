"""The rules of German."""

from swincap.text.languages.language import Language, values_of

_COLOURS = "rot orangefarben gelb grün blau violett/lila rosa/pink braun schwarz weiß grau"
_ENDINGS = "", "e", "em", "en", "er", "es"


class German(Language):
    function_words = frozenset(
        "ein eine einem einen einer eines der die das dem den des und oder mit in im am an auf "
        "aus bei beim durch für hinter neben über unter von vom vor zu zum zur zwischen ins ist "
        "sind sich seinem seiner ihrem ihrer mehrere viele".split()
    )
    attributes = (
        [[stem + end for stem in stems for end in _ENDINGS] for stems in values_of(_COLOURS)],
        values_of("zwei drei vier fünf"),
    )
    with_text, graphic = " mit dem Text „{}“", "eine Grafik"
