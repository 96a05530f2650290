# docker build --target cpu -t swincap .
# docker build --target cuda -t swincap:cuda .
#
# Each image holds the built-in models, their encoders and the exports for the CPU. So it starts
# with no network, on a read-only file system, under any user id.

FROM python:3.11-slim AS installed
ENV PATH=/opt/venv/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    ORT_DISABLE_TELEMETRY=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    HF_HOME=/opt/swincap/hub \
    SWINCAP_CACHE_DIR=/opt/swincap/cache
# ExifTool reads the metadata inside photos, for --format xmp. Tesseract reads Vietnamese text, most
# of whose letters the other reader lacks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libimage-exiftool-perl tesseract-ocr tesseract-ocr-vie \
    && rm -rf /var/lib/apt/lists/*
# PyTorch's default Linux build brings several GB of CUDA libraries, which only the cuda target
# needs. TORCH_INDEX names a mirror of its CPU builds, for a network that cannot reach PyTorch's.
ARG TORCH_INDEX=
COPY deploy/install-torch.sh /opt/
RUN python -m venv /opt/venv && sh /opt/install-torch.sh /opt/venv cpu
# Such as heic, or train,ray.
ARG EXTRAS=
COPY . /opt/source
RUN pip install "/opt/source${EXTRAS:+[$EXTRAS]}"
# Whose weights to bake in. de, es and vi share those of en.
ARG MODELS="en en-fast en-large en-detailed"
RUN for name in $MODELS; do \
        swincap models --check "/opt/source/model_store/$name" --device cpu || exit 1; \
    done \
    && chmod -R a+rX /opt/swincap
# USER stands in for the name that an arbitrary user id lacks.
ENV SWINCAP_HOST=0.0.0.0 HOME=/tmp USER=swincap
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('SWINCAP_PORT') or 8000), timeout=5); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["swincap"]
CMD ["serve"]

# The wheels hold the CUDA libraries, and the host supplies the driver. With no GPU, this image
# stops with a message, and does not fall back to the CPU unnoticed.
FROM installed AS cuda
ENV SWINCAP_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER root
RUN sh /opt/install-torch.sh /opt/venv cuda
USER 10001:10001

FROM installed AS cpu
ENV SWINCAP_DEVICE=cpu
