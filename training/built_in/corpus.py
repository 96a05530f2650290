"""The captions that the English models learn from: people's, and those that models wrote."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from swincap.analysis.tagger import Tagger
from training.built_in.retrieval import Retriever
from training.built_in.sets import Features, Sets, example_of, sentences_of
from training.built_in.short_captions import ShortCaptions
from training.built_in.tag_list import entries
from training.built_in.taggers import imagenet_tags
from training.data.corpus import Corpus, Example
from training.data.photo_check import check_photos
from training.data.readers.rows import Row

Written = dict[Path, list[Row]]

_LONGEST_FIRST_SENTENCE = 16
_CAPTIONS = 4  # for each photo that people gave fewer
_SURE = 0.4


def rows_for(path: Path, source: str, captions: Iterable[str]) -> list[Row]:
    return [Row(path.name, text, Path(source), path.name, train_only=True) for text in captions]


def written_captions(sets: Sets, siglip: Features, tagger: Tagger, cache: Path) -> Written:
    written: Written = defaultdict(list)
    for each in sets.paragraphs:
        first = [s for s in sentences_of(each)[:1] if len(s.split()) <= _LONGEST_FIRST_SENTENCE]
        written[each.path] += rows_for(each.path, "paragraphs", first)
    like_coco = _add_short_captions(written, sets, siglip, tagger, cache)
    told = {e.path: " ".join(row.caption for row in e.rows) for e in sets.described}
    wanted = {e.path: _CAPTIONS - len(e.rows) for e in sets.described if len(e.rows) < _CAPTIONS}
    wanted |= dict.fromkeys(sets.scenes, _CAPTIONS - 1) | dict.fromkeys(like_coco, 1)
    retriever = Retriever(sets, siglip, tagger)
    found = retriever(siglip([*wanted]), [told.get(path, "") for path in wanted], _CAPTIONS)
    for (path, count), sentences in zip(wanted.items(), found, strict=True):
        written[path] += rows_for(path, "retrieved", sentences[:count])
    return written


def _add_short_captions(
    written: Written, sets: Sets, siglip: Features, tagger: Tagger, cache: Path
) -> list[Path]:
    """Returns the photos whose subject people's captions often have."""
    short, labelled, listed = ShortCaptions(cache), imagenet_tags(sets.objects), entries()
    person = [each.name for each in listed].index("person")
    pooled, like_coco = siglip(sets.objects), []
    beliefs = tagger.beliefs(pooled)
    for path, vector, odds, tags in zip(sets.objects, pooled, beliefs, tagger(pooled), strict=True):
        tag = labelled.get(path, -1)
        if tag not in odds.topk(10).indices:
            tag = int(odds.argmax())
            if tags[tag] < _SURE or listed[tag].section == "activity":
                continue
        written[path] += rows_for(path, "short", short(vector[0], listed[tag], float(tags[person])))
        if tag in tagger.probed:
            like_coco.append(path)
    return like_coco


def corpus_of(sets: Sets, written: Sequence[Written], cache: Path) -> Corpus:
    examples: dict[Path, Example] = {each.path: each for each in sets.coco + sets.flickr}
    for path, rows in (pair for each in written for pair in each.items() if pair[1]):
        known = examples.get(path) or example_of(path, [])
        examples[path] = replace(known, rows=known.rows + rows)
    return check_photos(Corpus([*examples.values()]), cache)
