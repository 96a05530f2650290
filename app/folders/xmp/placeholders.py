"""What cameras and programs write where a description belongs."""

import re

_MAKERS = (
    "OLYMPUS|KONICA MINOLTA|MINOLTA|KONICA|SANYO|SAMSUNG|KODAK|GE|PENTAX|BENQ|VIVITAR|MOULTRIE"
)
# Case counts, since a person may well call a photo "Digital camera".
_PLACEHOLDER = re.compile(
    "|".join(
        [
            rf"(({_MAKERS}) +)?(DIGITAL (STILL |GAME )?CAMERA|Digital Still ?Camera)",
            r"SONY DSC|SAMSUNG( CSC| CAMERA PICTURES)?|LEICA DIGITAL|Exif_JPEG_\w+|EXIF_HDL_ID_\d",
            r"<(Digimax|KENOX|Samsung|SAMSUNG|VLUU)\b[^<>]*>",
            r"([A-Z]:\\)?DCIM[\\/]\d{3}\w+([\\/][\w.]*)?",  # the file's place on the camera's card
            # The shooting modes of phones.
            r"default|_?cuva|dav|cof|nor|mde|sdr|hdr|rhdr|hdrpl|edf|fbt|rbt|btf|rpt|ptr|qrf|oznor\w*",
            r"Created with (The )?GIMP|binary comment|LEAD Technologies Inc\. V[\d.]+",
        ]
    )
)
# EXIF's comment is also where phones keep their settings, as names with values or as one code.
_MACHINE_COMMENT = re.compile(
    r"Screenshot|User [Cc]omments?|[\[{<].*|(\s*[\w -]+[:=][^;\n]*[;\n]){2}.*|[!-~]*[\d_=][!-~]*",
    re.DOTALL,
)


def is_placeholder(text: str) -> bool:
    return not text.strip() or bool(_PLACEHOLDER.fullmatch(text.strip()))


def is_machine_comment(text: str) -> bool:
    return bool(_MACHINE_COMMENT.fullmatch(text.strip()[:200]))
