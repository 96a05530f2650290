"""The kinds of decoder, by the name that a manifest gives."""

from swincap.analysis.tagger import Tagger
from swincap.decoders.decoder import Decoder
from swincap.decoders.logit_bias import TagBias
from swincap.decoders.lstm import LstmDecoder
from swincap.decoders.transformer import TransformerDecoder
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import Vocabulary

DECODERS: dict[str, type[Decoder]] = {
    "lstm": LstmDecoder,
    "transformer": TransformerDecoder,
}


def new_decoder(spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> Decoder:
    if spec.decoder not in DECODERS:
        raise ValueError(f"the decoder {spec.decoder!r} is not one of {', '.join(DECODERS)}")
    return DECODERS[spec.decoder](spec, feature_size, vocabulary_size)


def decoder_for(
    spec: DecoderSpec, feature_size: int, vocabulary: Vocabulary, tagger: Tagger | None
) -> Decoder:
    decoder = new_decoder(spec, feature_size, len(vocabulary))
    if spec.tag_hints:
        if tagger is None:
            raise ValueError("the decoder takes hints from a tagger, and there is none")
        decoder.logit_bias = TagBias(spec, tagger, vocabulary)
    return decoder
