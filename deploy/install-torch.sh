#!/bin/sh
# install-torch.sh VENV cpu|cuda
#
# PyTorch's default Linux build brings 4 GB of CUDA libraries. `cpu` asks for the build without
# them: from TORCH_INDEX if that names a mirror, else from PyTorch's own index, which uv knows.
set -eu
pip="$1/bin/pip"
torch="torch==2.14.1 torchvision==0.29.1"

if [ "$2" = cuda ]; then
    if "$pip" list | grep -q '^torch .*+cpu'; then "$pip" uninstall --yes torch torchvision; fi
elif [ -n "${TORCH_INDEX:-}" ]; then
    exec "$pip" install --index-url "$TORCH_INDEX" $torch
elif [ "$(uname)" = Linux ] && ! "$pip" show --quiet torch 2>/dev/null; then
    "$pip" install --quiet uv
    UV_HTTP_RETRIES=1 "$1/bin/uv" pip install --no-cache --python "$1" --torch-backend cpu $torch ||
        echo "PyTorch's CPU build cannot be had, so its larger default build is installed." >&2
    "$pip" uninstall --quiet --yes uv
fi
"$pip" install $torch
