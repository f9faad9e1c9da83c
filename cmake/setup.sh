# shellcheck shell=bash
# Sourced by the run scripts: installs missing Debian packages and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# shellcheck disable=SC2034 # for the scripts that source this
build_packages=(build-essential cmake pkg-config libsimgrid-dev libboost-dev libboost-context-dev libgsl-dev libglib2.0-dev
    libjansson-dev zlib1g-dev libarchive-dev libxxhash-dev libcsv-dev libdnnl-dev libopenmpi-dev openmpi-bin
    gnuplot-nox fonts-dejavu-core)

install_missing() {
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system; assuming the equivalents of these are installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# build FOLDER TARGET [CMAKE OPTION...]
build() {
    echo "Building in $1" >&2
    cmake -S "$root" -B "$root/$1" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "${@:3}" >/dev/null
    cmake --build "$root/$1" --target "$2" --parallel "$(nproc)" >&2
}
