"""An XMP packet: its description and keywords can be changed, and all else stays as it is."""

from collections.abc import Iterable, Iterator, Sequence

from lxml import etree

Element = etree._Element

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "swincap": "urn:swincap:xmp:1/",
}
_LANGUAGE, _DEFAULT = "{http://www.w3.org/XML/1998/namespace}lang", "x-default"
_EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    f'<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>\n<?xpacket end="w"?>'
).encode()


class Xmp:
    """Properties are named as in `dc:subject`."""

    def __init__(self, data: bytes = b"") -> None:
        """Raises ValueError for what is not XMP."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._tree = etree.fromstring(data if data.strip() else _EMPTY, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"it is not well-formed XML ({error.msg})") from None
        rdf = next(self._tree.iter(_tag("rdf:RDF")), None)
        if rdf is None or self._tree.docinfo.internalDTD is not None:
            raise ValueError("it is XML, but not XMP")
        self._rdf = rdf

    def __bytes__(self) -> bytes:
        return etree.tostring(self._tree, encoding="utf-8") + b"\n"

    @property
    def is_empty(self) -> bool:
        return not any(len(e) or set(e.attrib) - {_tag("rdf:about")} for e in self._descriptions())

    def values(self, name: str) -> list[str]:
        """The items of an array, or the one value of a simple property."""
        texts = [each.get(_tag(name)) for each in self._descriptions()]
        for element in self._elements(name):
            texts += [_text(each) for each in _items(element) or [element]]
        return [text for text in texts if text and text.strip()]

    def remove(self, name: str) -> None:
        for description in self._descriptions():
            description.attrib.pop(_tag(name), None)  # type: ignore[call-overload]
            for element in description.findall(_tag(name)):
                description.remove(element)

    def set_value(self, name: str, value: str) -> None:
        self.remove(name)
        if value:
            self._add(name).text = value

    def edit_array(
        self, name: str, container: str, add: Iterable[str], remove: Sequence[str] = ()
    ) -> None:
        array = self._array(name, container)
        for item in array.findall(_tag("rdf:li")):
            if _text(item) in remove:
                array.remove(item)
        there = {value.casefold() for value in self.values(name)}
        for value in dict.fromkeys(add):
            if value.casefold() not in there:
                etree.SubElement(array, _tag("rdf:li")).text = value
        self._prune(array)

    def set_text(self, name: str, text: str) -> None:
        """The default of a property that has a text for each language. Translations stay."""
        array = self._array(name, "rdf:Alt")
        items = array.findall(_tag("rdf:li"))
        replaced = {_text(each) for each in items if each.get(_LANGUAGE, _DEFAULT) == _DEFAULT}
        for item in items:
            if _text(item) in replaced:
                array.remove(item)
        if text:
            array.insert(0, item := etree.Element(_tag("rdf:li"), {_LANGUAGE: _DEFAULT}))
            item.text = text
        self._prune(array)

    def _descriptions(self) -> list[Element]:
        return self._rdf.findall(_tag("rdf:Description"))

    def _elements(self, name: str) -> Iterator[Element]:
        return (each for owner in self._descriptions() for each in owner.findall(_tag(name)))

    def _add(self, name: str) -> Element:
        if not self._descriptions():
            etree.SubElement(self._rdf, _tag("rdf:Description"), {_tag("rdf:about"): ""})
        prefix = name.partition(":")[0]
        added = etree.SubElement(
            self._descriptions()[0], _tag(name), nsmap={prefix: _NAMESPACES[prefix]}
        )
        added.tail = "\n"
        return added

    def _array(self, name: str, container: str) -> Element:
        """Some programs write a lone value in an array's place. It becomes the first item."""
        for element in self._elements(name):
            if (array := next(element.iterchildren(*_ARRAYS), None)) is not None:
                return array
        values = self.values(name)
        self.remove(name)
        array = etree.SubElement(self._add(name), _tag(container))
        for value in values:
            etree.SubElement(array, _tag("rdf:li")).text = value
        return array

    @staticmethod
    def _prune(array: Element) -> None:
        if not len(array):
            description, element = [*array.iterancestors()][1::-1]
            description.remove(element)


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _items(element: Element) -> list[Element]:
    return element.findall(f"*/{_tag('rdf:li')}")


def _text(element: Element) -> str:
    return "".join(map(str, element.itertext()))


_ARRAYS = [_tag(f"rdf:{each}") for each in ("Bag", "Seq", "Alt")]
