#!/usr/bin/env bash
# Build images, with or without a registry to pull bases from: build.sh [TARGET…]
#
#   trimtab   trimtab:dev, for every service
#   sandbox   trimtab-sandbox:dev, which adds a Kubernetes control plane
#   nats      builds nothing of ours, but makes sure that there is a NATS image
#   node      trimtab-node:dev and trimtab-pause:dev, for the tests on a real kubelet
#   lab       trimtab-lab:dev, with the software that the lab runs
#
# The default is the first three. The bases that were used go into .env, where Compose finds them.
set -euo pipefail
cd "$(dirname "$0")/../.."

# record NAME VALUE. The file's other lines are the user's.
record() {
    local others
    others=$(grep -sv "^$1=" .env || true)
    printf '%s\n' ${others:+"$others"} "$1=$2" >.env
}

# build DOCKERFILE STAGE TAG [OPTION…]
build() {
    local started=$SECONDS log
    echo "Building $3" >&2
    if ! log=$(docker build --file "$1" --target "$2" --tag "$3" "${@:4}" . 2>&1); then
        echo "$log" >&2
        exit 1
    fi
    echo "Built $3 in $((SECONDS - started)) s" >&2
}

(($#)) || set -- trimtab sandbox nats
for target; do
    case $target in
        trimtab | sandbox | nats | node | lab) ;;
        *) echo "$target is not a target; choose from trimtab, sandbox, nats, node and lab" >&2; exit 2 ;;
    esac
done

if ! architecture=$(docker version --format '{{.Server.Arch}}' 2>/dev/null); then
    echo "No Docker engine answers; start one, or name it in DOCKER_HOST" >&2
    exit 1
fi
# conda-forge has a whole control plane for x86-64 only, so elsewhere the engine has to emulate it.
[[ $architecture == amd64 ]] || emulated=--platform=linux/amd64

for target; do
    if [[ $target == nats ]]; then
        nats=$(deploy/image/bases.sh nats)
        record NATS_IMAGE "$nats"
        continue
    fi
    if [[ $target == lab ]]; then
        debian=$(deploy/image/bases.sh debian)
        build tests/lab/Dockerfile lab trimtab-lab:dev --build-arg "DEBIAN_IMAGE=$debian"
        continue
    fi
    python=$(deploy/image/bases.sh python)
    record PYTHON_IMAGE "$python"
    bases=(--build-arg "PYTHON_IMAGE=$python")
    case $target in
        trimtab) build deploy/image/Dockerfile trimtab trimtab:dev "${bases[@]}" ;;
        sandbox) build deploy/image/Dockerfile sandbox trimtab-sandbox:dev "${bases[@]}" ${emulated:+"$emulated"} ;;
        node)
            debian=$(deploy/image/bases.sh debian)
            bases+=(--build-arg "DEBIAN_IMAGE=$debian")
            build tests/e2e/node/Dockerfile node trimtab-node:dev "${bases[@]}"
            build tests/e2e/node/Dockerfile pause trimtab-pause:dev "${bases[@]}"
            ;;
    esac
done
