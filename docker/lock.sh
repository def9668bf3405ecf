#!/usr/bin/env bash
# Rewrites the image's lock files from setup.cfg. Needs uv. Arguments go to it, such as --upgrade.
set -euo pipefail
cd "$(dirname "$0")"
all=$(mktemp)
cat requirements.txt torch-cuda.txt > "$all"
# setuptools builds the wheel, and psycopg2 lets the image serve MLflow on PostgreSQL.
printf '%s\n' setuptools psycopg2-binary |
  uv pip compile ../setup.cfg - --quiet --no-header --no-annotate --python-version 3.11 \
    --python-platform x86_64-manylinux_2_28 --output-file "$all" "$@"
cuda='^(torch|torchvision|triton|(nvidia|cuda)-[^=]*)=='
grep -E "$cuda" "$all" > torch-cuda.txt
grep -vE "$cuda" "$all" > requirements.txt
{
  echo '--index-url https://download.pytorch.org/whl/cpu'
  grep -E '^torch(vision)?==' "$all" | sed 's/$/+cpu/'
} > torch-cpu.txt
