"""The rules of Spanish."""

from swincap.text.languages.language import Language, values_of


class Spanish(Language):
    function_words = frozenset(
        "un una unos unas el la los las al del y e o a con de en entre por para sin sobre bajo "
        "ante hacia desde junto frente su sus que se varios varias".split()
    )
    attributes = (
        values_of(
            "rojo/roja/rojos/rojas naranja/naranjas amarillo/amarilla/amarillos/amarillas "
            "verde/verdes azul/azules morado/morada/morados/moradas marrón/marrones gris/grises "
            "rosa/rosas/rosado/rosada/rosados/rosadas negro/negra/negros/negras "
            "blanco/blanca/blancos/blancas"
        ),
        values_of("dos tres cuatro cinco"),
    )
    with_text, graphic = " con el texto «{}»", "un gráfico"
