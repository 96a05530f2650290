"""The kinds of decoder, by the name that a manifest gives."""

from swincap.decoders.decoder import Decoder
from swincap.decoders.lstm import LstmDecoder
from swincap.decoders.transformer import TransformerDecoder
from swincap.specs import DecoderSpec

DECODERS: dict[str, type[Decoder]] = {
    "lstm": LstmDecoder,
    "transformer": TransformerDecoder,
}


def new_decoder(spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> Decoder:
    if spec.decoder not in DECODERS:
        raise ValueError(f"the decoder {spec.decoder!r} is not one of {', '.join(DECODERS)}")
    return DECODERS[spec.decoder](spec, feature_size, vocabulary_size)
