#!/usr/bin/env bash
# AR=... LD=... NM=... OBJCOPY=... seal.sh ARCHIVE "CPU OBJECTS" ["CUDA OBJECTS"]
#
# Joins each list into one object in which only the C ABI is global. Whatever the objects have of the
# standard library or Highway can then neither clash with a host's copy nor stand in for it. Each
# function keeps its section, so a program that links with --gc-sections pays only for its calls.
set -euo pipefail
archive=$1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

# seal NAME EXPORTS LD_ARGUMENTS...
seal() {
  "$LD" --relocatable --force-group-allocation --unique='.text*' -o "$folder/$1.o" "${@:3}"
  # Inline variables are "unique" symbols, which can become local only by way of weak.
  mapfile -t weaken < <("$NM" "$folder/$1.o" | sed -n 's/.* u /--weaken-symbol=/p')
  "$OBJCOPY" "${weaken[@]}" "$folder/$1.o"
  "$OBJCOPY" --strip-debug --wildcard --keep-global-symbol='!skatter_halide_*' \
    --keep-global-symbol='!skatter_cpu_table' --keep-global-symbol="$2" "$folder/$1.o"
}

read -ra cpu <<<"$2"
read -ra cuda <<<"${3:-}"
if ((${#cuda[@]} > 0)); then
  seal skatter_cuda 'skatter_cuda_*' "${cuda[@]}"
  # The runtime's own reference is weak, and would not draw the kernels out of the archive.
  cpu+=(--undefined=skatter_cuda_table)
fi
seal skatter 'skatter_*' "${cpu[@]}"
"$AR" rcsD "$archive" "$folder"/*.o
