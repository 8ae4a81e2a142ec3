#!/usr/bin/env bash
# Fails if a file of src/ includes one from a layer above its own. The layers are the folders of the
# table in docs/architecture.md, in the order that it names them.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck disable=SC2016 # the $ are awk's
find src -name '*.[ch]' -o -name '*.c[lu]' | sort | xargs awk '
    function complain(message) { print message; failed = 1 }

    FILENAME ~ /\.md$/ {
        if (/^## /) in_table = $2 == "Layers"
        if (in_table && split($0, cells, "|") > 2)
            for (i = 2; i < split(cells[2], names, "`"); i += 2) depth[names[i]] = ++layers
        next
    }
    FNR == 1 {
        split(FILENAME, path, "/")
        own = path[2] "/"
        if (!(own in depth) && !told[own]++)
            complain("src/" own " is not in the table of layers in docs/architecture.md")
    }
    /^ *# *include *".*\// && own in depth {
        split($0, path, /["\/]/)
        used = path[2] "/"
        if (!(used in depth) || depth[used] < depth[own])
            complain(FILENAME ":" FNR ": " own " may not use " used)
    }
    END { exit failed }
' docs/architecture.md >&2
