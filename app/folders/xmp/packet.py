"""An XMP packet: its description and keywords can be changed, and all else stays as it is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from lxml import etree

Element = etree._Element

DEFAULT = "x-default"  # the language of the text that a reader takes when it has no preference
DESCRIPTION = "dc:description"
MAX_BYTES = 64 * 2**20

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "darktable": "http://darktable.sf.net/",
    "swincap": "urn:swincap:xmp:1/",
}
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    f'<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>\n<?xpacket end="w"?>'
).encode()


class Xmp:
    """Properties are named as in `dc:subject`."""

    def __init__(self, data: bytes = b"") -> None:
        """Raises ValueError for what is not XMP."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        if b"\0" not in data[:4]:  # in UTF-16, a NUL at the end is half of a character
            data = data.rstrip(b"\0 \t\r\n")
        try:
            self._tree = etree.fromstring(data if data.strip() else _EMPTY, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"it is not well-formed XML ({error.msg})") from None
        rdf = next(self._tree.iter(_tag("rdf:RDF")), None)
        if rdf is None or self._tree.docinfo.internalDTD is not None:
            raise ValueError("it is XML, but not XMP")
        self._rdf = rdf

    @classmethod
    def read(cls, file: Path) -> "Xmp":
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_BYTES >> 20} MiB")
        return cls(file.read_bytes())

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

    def texts(self, name: str) -> dict[str, str]:
        """Of a property that has a text for each language. Blank ones are left out."""
        items = [item for element in self._elements(name) for item in _items(element)]
        pairs = [(_language(each), _text(each)) for each in items]
        texts = dict[str, str]()
        for language, text in pairs or [(DEFAULT, each) for each in self.values(name)]:
            if text.strip():
                texts.setdefault(language, text)
        return texts

    def set_texts(self, name: str, texts: Mapping[str, str]) -> None:
        """Only the languages whose text changes are touched. Blank texts go."""
        if (found := self.texts(name)) == texts:
            return
        array = self._array(name, "rdf:Alt")
        for item in array.findall(_tag("rdf:li")):
            language = _language(item)
            if not _text(item).strip() or found[language] != texts.get(language):
                array.remove(item)
        for language, text in texts.items():
            if text != found.get(language):
                (item := etree.Element(_tag("rdf:li"), {_LANGUAGE: language})).text = text
                array.insert(0 if language == DEFAULT else len(array), item)
        self._prune(array)

    def has(self, name: str) -> bool:
        return bool(self.values(name) or [*self._elements(name)])

    def uses(self, prefix: str) -> bool:
        """Whether any property is of that namespace."""
        start, owners = _tag(f"{prefix}:"), self._descriptions()
        names = (name for each in owners for name in [*each.attrib, *(e.tag for e in each)])
        return any(str(name).startswith(start) for name in names)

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


def _language(item: Element) -> str:
    return item.get(_LANGUAGE, DEFAULT).lower()


def _text(element: Element) -> str:
    return "".join(map(str, element.itertext()))


_ARRAYS = [_tag(f"rdf:{each}") for each in ("Bag", "Seq", "Alt")]
