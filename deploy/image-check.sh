#!/bin/sh
# Builds the CPU image with buildah, which needs no daemon, and captions a photo in it as another
# user, with no network. Run it as root. MODELS names those to build in and to try.
set -eu
cd "$(dirname "$0")/.."
base=docker.io/library/python:3.11-slim
: "${MODELS:=en en-fast en-large en-detailed}"
export BUILDAH_ISOLATION=chroot

if ! buildah inspect --type image $base >/dev/null 2>&1 && ! buildah pull --quiet $base; then
    echo "No registry answers, so Debian 12 with its Python 3.11 stands in for $base." >&2
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    debootstrap --variant=minbase --include=ca-certificates,python3-venv,python-is-python3 \
        bookworm "$root"
    # A network that has no registry may well have a certificate authority of its own.
    cp /etc/ssl/certs/ca-certificates.crt "$root/usr/local/share/host-certificates.crt"
    for name in SSL_CERT_FILE PIP_CERT; do
        buildah config --env $name=/usr/local/share/host-certificates.crt "$container"
    done
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    env | grep '^HF_HUB_' | while read -r setting; do
        buildah config --env "$setting" "$container"
    done
    buildah commit --quiet --rm --format docker "$container" $base
    trap 'buildah rmi $base >/dev/null' EXIT
fi

buildah bud --pull-never --format docker --target cpu --tag swincap-check --build-arg MODELS="$MODELS" .
container=$(buildah from swincap-check)
status=0
unshare --net buildah run --user 12345:12345 "$container" \
    sh -c 'cd /opt/source/app/samples && for name in $1; do
        swincap caption cat.jpg --model "$name" --text | grep "^cat.jpg.*cat" || exit 1
    done' check "$MODELS" || status=$?
buildah rm "$container" >/dev/null
buildah rmi swincap-check >/dev/null
exit $status
