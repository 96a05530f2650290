"""Choose what runs a decoder."""

import copy

import torch

from swincap.decoders.decoder import Decoder
from swincap.decoders.lstm import LstmDecoder
from swincap.decoders.steppers.cuda_stepper import CudaGraphStepper
from swincap.decoders.steppers.onnx_stepper import OnnxStepper
from swincap.decoders.steppers.protocol import Stepper
from swincap.system.hardware import Backend, precision_on


def open_stepper(
    decoder: Decoder, device: torch.device, backend: Backend, *, int8: bool
) -> Stepper:
    """Runs a copy, so the decoder stays as it is, and later changes to it have no effect."""
    own = copy.deepcopy(decoder).to(device, precision_on(device)).requires_grad_(False).eval()
    if backend == "eager" or not isinstance(own, LstmDecoder):
        return own  # a Transformer's state has another shape at every word, which no graph fits
    return OnnxStepper(own, int8=int8) if backend == "onnx" else CudaGraphStepper(own)
