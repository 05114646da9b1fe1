#!/usr/bin/env bash
# Builds the image with no container engine and no image registry, then runs it against a broker of its own.
# Usage, as root: container/image.sh PYTHON [build|check], where PYTHON is the development venv's.
set -euo pipefail
cd "$(dirname "$0")/.."

python=$1
step=${2:-all}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/elman/image
base=localhost/elman-base:bookworm
image=localhost/elman:latest

fail() { echo "error: $*" >&2; exit 1; }

((EUID == 0)) || fail "debootstrap and the checks need root"
for program in buildah debootstrap ip unshare; do
    command -v $program >/dev/null || fail "install $program"
done

# A store of its own, which works wherever files do.
mkdir -p "$cache"
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$cache/storage.conf
printf '[storage]\ndriver="vfs"\ngraphroot="%s"\nrunroot="%s"\n' "$cache/store" "$cache/run" >"$CONTAINERS_STORAGE_CONF"

make_base() {
    local root container
    root=$(mktemp -d "$cache/root.XXXXXX")
    # In a mount namespace, so that an interrupted run leaves nothing mounted.
    unshare --mount debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root"
    rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/* "$root"/usr/share/{doc,locale,man}/*
    chmod 755 "$root"
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$root" /
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet --rm --format docker "$container" $base
    rm -rf --one-file-system "$root"
}

build() {
    buildah inspect --type image $base >/dev/null 2>&1 || make_base
    # The build has no network. These are the wheels for the base's Python.
    "$python" -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))
print(*project["project"]["dependencies"], *project["build-system"]["requires"], sep="\n")' >"$cache/requirements.txt"
    "$python" -m pip download --quiet --disable-pip-version-check --python-version 3.11 --only-binary :all: \
        --constraint constraints.txt --requirement "$cache/requirements.txt" --dest "$cache/wheels"
    # The OCI format has no place for HEALTHCHECK.
    buildah build --format docker --pull-never --tag $image --volume "$cache/wheels:/wheels:ro" \
        --build-arg BASE=$base --build-arg PIP_OPTIONS="--quiet --no-index --find-links /wheels" .
    buildah rmi --prune >/dev/null
}

check() {
    "$python" -c 'from tests.rigs.programs import require_kafka; require_kafka()'
    # With only a loopback interface, the image's real ports are free and open to nobody else.
    # With process ids of its own, the check can signal nothing else, and leaves nothing running.
    ELMAN_TEST_IMAGE=$image unshare --net --mount --pid --fork --kill-child --mount-proc \
        sh -c 'ip link set lo up && "$0" -m pytest -v tests/deploy/check_image.py' "$python"
}

[[ $step == check ]] || build
[[ $step == build ]] || check
