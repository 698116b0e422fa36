#!/usr/bin/env bash
# Print the name of a base image that the Docker engine holds: bases.sh python|nats|debian
#
# That is the public image where it can be pulled, and otherwise a stand-in made from Debian's packages.
# A stand-in carries this host's CA bundle and pip index, so it is for use here and not for publishing.
#
#   PYTHON_IMAGE, NATS_IMAGE, DEBIAN_IMAGE   use this image instead
#   DEBIAN_MIRROR                            where packages come from (default: mmdebstrap's own)
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
ca_bundle=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}

# bootstrap VARIANT SUITE PACKAGES. The `extract` variant runs no package scripts, so it takes seconds.
bootstrap() {
    mmdebstrap --quiet --variant="$1" --include="$3" "$2" "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    rm -rf "$root"/usr/share/{doc,info,locale,man}/*
    install -d -m 1777 "$root/tmp"
    install -D -m 644 "$ca_bundle" "$root/etc/ssl/certs/ca-certificates.crt"
    [[ -s $root/etc/passwd ]] || echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
    [[ -s $root/etc/group ]] || echo 'root:x:0:' >"$root/etc/group"
}

# import_root DOCKERFILE-INSTRUCTION…
import_root() {
    local instruction changes=()
    for instruction in "LABEL io.trimtab.recipe=$(recipe)" \
        'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
        'ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt' "$@"; do
        changes+=(--change "$instruction")
    done
    tar -C "$root" -c . | docker import "${changes[@]}" - "$stand_in" >/dev/null
}

# Settings with an `@` are left out, since a password in a URL must not end up in an image.
pip_configuration() {
    printf '[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n'
    { python3 -m pip config list 2>/dev/null || true; } |
        sed -nE "/@/d; s/^[^.]+\.(index-url|extra-index-url|trusted-host)='(.*)'$/\1 = \2/p" |
        sort --stable --unique --key=1,1
}

make_python() {
    bootstrap extract bookworm python3-venv,dash,coreutils,libc-bin,libstdc++6,netbase,tzdata
    install -d "$root/usr/local/bin"
    ln -s /usr/bin/python3 "$root/usr/local/bin/python"
    pip_configuration >"$root/etc/pip.conf"
    import_root 'ENV LANG=C.UTF-8' 'CMD ["python"]'
}

# Trixie, because its NATS, 2.10, is the newest in a stable release. BusyBox gives the same tools as in Alpine.
make_nats() {
    bootstrap extract trixie nats-server,busybox,base-files
    local applet
    for applet in sh wget nc cat echo env grep hostname kill ls mkdir sed sleep test; do
        ln -sf busybox "$root/usr/bin/$applet"
    done
    install -D "$here/nats-entrypoint.sh" "$root/usr/local/bin/docker-entrypoint.sh"
    import_root 'EXPOSE 4222 6222 8222' 'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["--http_port", "8222"]'
}

make_debian() {
    bootstrap apt trixie debian-archive-keyring
    import_root 'CMD ["bash"]'
}

# Changes whenever a stand-in would come out differently, so that a stale one is made again.
recipe() {
    cat "$here/bases.sh" "$here/nats-entrypoint.sh" "$ca_bundle" | cksum | cut -d ' ' -f 1
}

is_present() {
    docker image inspect "$1" >/dev/null 2>&1
}

is_current() {
    [[ $(docker image inspect --format '{{index .Config.Labels "io.trimtab.recipe"}}' "$1" 2>/dev/null) == "$(recipe)" ]]
}

make_stand_in() {
    if ! command -v mmdebstrap >/dev/null || ((EUID != 0)); then
        echo "$public cannot be pulled, and making a stand-in needs root and mmdebstrap" \
            "(apt-get install mmdebstrap)" >&2
        exit 1
    fi
    echo "$public cannot be pulled; making $stand_in from Debian's packages" >&2
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    "make_$base"
}

base=${1:-}
case $base in
    python) chosen=${PYTHON_IMAGE:-} public=python:3.11-slim-bookworm ;;
    nats) chosen=${NATS_IMAGE:-} public=nats:2.14-alpine ;;
    debian) chosen=${DEBIAN_IMAGE:-} public=debian:trixie-slim ;;
    *) echo "usage: $0 python|nats|debian" >&2; exit 2 ;;
esac
stand_in=trimtab-base-$base:local

if [[ -n $chosen && $chosen != "$stand_in" ]]; then
    echo "$chosen"
elif is_present "$public"; then
    echo "$public"
elif is_present "$stand_in" && is_current "$stand_in"; then
    echo "$stand_in"
elif docker pull --quiet "$public" >/dev/null 2>&1; then
    echo "$public"
else
    make_stand_in
    echo "$stand_in"
fi
