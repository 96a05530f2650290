# docker build --target cpu -t swincap .
# docker build --target cuda -t swincap:cuda .
#
# Each image holds the built-in models, the Swin-T encoder and its export for the CPU. So it starts
# with no network, on a read-only file system, under any user id.

FROM python:3.11-slim AS installed
ENV PATH=/opt/venv/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    HF_HOME=/opt/swincap/hub \
    SWINCAP_CACHE_DIR=/opt/swincap/cache
# PyTorch's default Linux build brings several GB of CUDA libraries. For a small cpu image, set
# TORCH_INDEX to the index of CPU builds that PyTorch's install page gives.
ARG TORCH_INDEX=
RUN python -m venv /opt/venv \
    && pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch==2.14.1 torchvision==0.29.1
# Such as heic, or train,ray.
ARG EXTRAS=
COPY . /opt/source
RUN pip install "/opt/source${EXTRAS:+[$EXTRAS]}"
# Whose encoders to bake in. vi shares that of en.
ARG MODELS=en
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

FROM installed AS cpu
ENV SWINCAP_DEVICE=cpu
