"""The sheet that `swincap caption --format review` writes, after people have worked on it."""

from collections.abc import Sequence

from training.data.readers.rows import Columns, key_of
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
MARKED_NO = "marked no"


def is_review_sheet(columns: Columns, header: Sequence[str]) -> bool:
    """Also one that has lost its last columns."""
    if columns.draft is not None:
        return True
    is_cut = [key_of(name) for name in header] == ["file", "caption", "approved"]
    return is_cut or (columns.approved is not None and columns.confidence is not None)


def is_refusal(approval: str) -> bool:
    return _mark(approval) in _NO


def reviewed(caption: str, draft: str | None, approval: str, where: str) -> tuple[str, str]:
    """The caption, and why it must not be learned from, if it must not.

    `draft` is None where the sheet has lost it.
    """
    caption = _unguarded(caption)
    if is_refusal(approval):
        return caption, MARKED_NO
    if _mark(approval) in _YES or approval[:1] in _TICKS:
        return caption, ""
    if approval:
        raise DataError(f"{where}: {approval!r} under approved is not yes, x or no.")
    if draft is None and caption:
        raise DataError(
            f"{where} has lost model_caption, so a correction cannot be told from the model's own "
            "draft. Bring that column back, or put x or no under approved in every row."
        )
    return caption, "neither corrected nor approved" if caption == _unguarded(draft or "") else ""


def _mark(approval: str) -> str:
    return key_of(approval.removesuffix(".0"))


def _unguarded(cell: str) -> str:
    """Without the apostrophe that kept it from being read as a formula, or extra spaces."""
    text = cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
    return " ".join(text.split())
