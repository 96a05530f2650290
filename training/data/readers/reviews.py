"""The sheet that `swincap caption --format review` writes, after people have worked on it."""

from training.data.readers.rows import key_of
from training.errors import DataError

# As people type them, and as Excel shows TRUE and FALSE in several languages.
_YES = frozenset(
    "x y yes ok okay good approved true 1 ja j wahr oui vrai si sí sì verdadero vero có co "
    "đúng はい 是".split()
)
_NO = frozenset(
    "n no bad skip rejected false 0 nein falsch non faux falso không sai いいえ 否".split()
)
_TICKS = frozenset("✓✔✅☑○◯+")


def reviewed(caption: str, draft: str, approval: str, where: str) -> tuple[str, str]:
    """The caption, and why it must not be learned from, if it must not."""
    caption, draft = (" ".join(_unguarded(text).split()) for text in (caption, draft))
    mark = key_of(approval.removesuffix(".0"))
    if mark in _NO:
        return caption, "marked no"
    if mark in _YES or approval[:1] in _TICKS:
        return caption, ""
    if approval:
        raise DataError(f"{where}: {approval!r} under approved is not yes, x or no.")
    return caption, "neither corrected nor approved" if caption == draft else ""


def _unguarded(cell: str) -> str:
    """Without the apostrophe that kept it from being read as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
