#!/usr/bin/env bash
# Checks the includes of src/. It fails if a file includes one from a layer above its own, if a file
# outside os/ includes a header of the operating system, or if files include each other in a cycle.
# The layers are those of the table in docs/architecture.md, in the order that it names them.
set -euo pipefail
cd "$(dirname "$0")/.."

iso='assert|complex|ctype|errno|fenv|float|inttypes|iso646|limits|locale|math|setjmp|stdalign|stdarg'
iso+='|stdatomic|stdbool|stddef|stdint|stdio|stdlib|stdnoreturn|string|tgmath|time|uchar|wchar|wctype'
compiler='cpuid|immintrin|omp|xmmintrin'
libraries='CL/.*|cblas|clblast_c|cuda|espeak-ng/.*|iconv|jansson|kiss_fftr?|libxsmm'
libraries+='|FLAC/stream_decoder|curl/curl|mpg123|mpi|png|sndfile|soxr|utf8proc|yaml|zip|zlib'

# shellcheck disable=SC2016 # the $ are awk's
find src -name '*.[ch]' -o -name '*.c[lu]' -o -name '*.def' | sort |
    xargs awk -v portable="^($iso|$compiler|$libraries)[.]h$" '
    function complain(message) { print message; failed = 1 }

    # A header and its sources are one unit, whichever system those are for.
    function unit_of(path) {
        sub(/^src\//, "", path)
        sub(/^os\/[a-z]*\//, "os/", path)
        sub(/\.[ch]$/, "", path)
        return path
    }

    # Its folder, unless the table names the unit itself.
    function layer_of(unit) { return unit in depth ? unit : substr(unit, 1, index(unit, "/")) }

    function find_cycles(unit, trail,    count, used, i) {
        if (state[unit] == "open")
            complain("a cycle of includes:" substr(trail, index(trail " ", " " unit " ")) " " unit)
        if (state[unit])
            return
        state[unit] = "open"
        count = split(uses[unit], used, " ")
        for (i = 1; i <= count; i++) find_cycles(used[i], trail " " unit)
        state[unit] = "done"
    }

    FILENAME ~ /\.md$/ {
        if (/^## /) in_table = $2 == "Layers"
        if (in_table && split($0, cells, "|") > 2)
            for (i = 2; i < split(cells[2], names, "`"); i += 2) depth[names[i]] = ++layers
        next
    }
    FNR == 1 {
        units[++unit_count] = unit = unit_of(FILENAME)
        own = layer_of(unit)
        if (!(own in depth) && !told[own]++)
            complain("src/" own " is not in the table of layers in docs/architecture.md")
    }
    /^ *# *include *</ && FILENAME !~ /^src\/os\/[a-z]*\// {
        split($0, path, /[<>]/)
        if (path[2] !~ portable)
            complain(FILENAME ":" FNR ": only the systems\047 folders in os/ may include <" path[2] ">")
    }
    /^ *# *include *".*\// {
        split($0, path, "\"")
        other = unit_of(path[2])
        layer = layer_of(other)
        if (own in depth && (!(layer in depth) || depth[layer] < depth[own]))
            complain(FILENAME ":" FNR ": " own " may not use " layer)
        if (other != unit && !seen[unit, other]++) uses[unit] = uses[unit] " " other
    }
    END {
        for (u = 1; u <= unit_count; u++) find_cycles(units[u], "")
        exit failed
    }
' docs/architecture.md >&2
