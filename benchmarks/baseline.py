"""The usual way to serve the same model: eager fp32 PyTorch behind LitServe.

It shares swincap's weights, beam search, JPEG decoding and JSON, so only the serving differs.
"""

from typing import Any

import litserve
import torch
import typer
from starlette.requests import Request

from swincap.captioner import load_model
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.images import Photo
from swincap.model import caption_batch, prepare


class Api(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, model: str, threads: int, batch: int) -> None:
        super().__init__(
            api_path="/caption", max_batch_size=batch, batch_timeout=0.01 if batch > 1 else 0
        )
        self._name, self._threads = model, threads

    def setup(self, device: str) -> None:
        torch.set_num_threads(self._threads)
        self._model = load_model(self._name, device="cpu", reference=True)
        self._model.warm_up()

    def decode_request(self, request: Request) -> Photo:
        return prepare(self._model, request["image"].file.read(), Options())

    def predict(self, photos: Photo | list[Photo]) -> Caption | list[Caption]:
        with torch.inference_mode():
            if isinstance(photos, Photo):
                return caption_batch(self._model, [photos], Options())[0]
            return caption_batch(self._model, photos, Options())

    def encode_response(self, output: Caption) -> dict[str, Any]:
        return output.model_dump()


def main(
    port: int = 8001, workers: int = 1, threads: int = 1, batch: int = 1, model: str = "en"
) -> None:
    server = litserve.LitServer(
        Api(model, threads, batch), accelerator="cpu", workers_per_device=workers, timeout=False
    )
    server.run("127.0.0.1", port, num_api_servers=1, generate_client_file=False, log_level="error")


if __name__ == "__main__":
    typer.run(main)
