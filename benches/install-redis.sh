#!/bin/sh
# Installs a Redis server in .venv/redis, without root: conda-forge's build, or else Debian's.
set -eu
prefix=$(cd "$(dirname "$0")/.." && pwd)/.venv/redis
rm -rf "$prefix"

if command -v micromamba > /dev/null; then
    micromamba create -qy -p "$prefix" --override-channels -c conda-forge redis-server=8.8.0
elif command -v apt-get > /dev/null; then
    mkdir -p "$prefix/bin"
    cd "$prefix"
    apt-get download -q redis-server redis-tools libatomic1 libjemalloc2 liblzf1
    for package in *.deb; do dpkg-deb -x "$package" .; done
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
        "$(echo "$prefix"/usr/lib/*-linux-*)" "$prefix/usr/bin/redis-server" > bin/redis-server
    chmod +x bin/redis-server
else
    echo 'Neither micromamba nor apt-get is here, so the redis-server on the PATH will be used.' >&2
fi
