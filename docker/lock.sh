#!/usr/bin/env bash
# Rewrites the image's lock files from setup.cfg. Needs uv. Arguments go to it, such as --upgrade.
set -euo pipefail
cd "$(dirname "$0")"
all=$(mktemp)
cat requirements.txt torch-cuda.txt > "$all"
compile=(uv pip compile --quiet --no-header --no-annotate --python-version "$(cat ../.python-version)"
  --python-platform x86_64-manylinux_2_28)
# setuptools builds the wheel. MLflow reaches PostgreSQL through psycopg, or through psycopg2 if its URI says so.
printf '%s\n' setuptools 'psycopg[binary]' psycopg2-binary transformers |
  "${compile[@]}" ../setup.cfg - --output-file "$all" "$@"
cuda='^(torch|torchvision|triton|(nvidia|cuda)-[^=]*)=='
grep -E "$cuda" "$all" > torch-cuda.txt
grep -vE "$cuda" "$all" > requirements.txt
# The oldest PyTorch that setup.cfg allows, which is built for CUDA 12.8 and still knows the V100.
sed -nE 's/^ +(torch|torchvision)>=/\1==/p' ../setup.cfg |
  "${compile[@]}" - --constraint requirements.txt | grep -E "$cuda" > torch-cuda12.txt
{
  echo '--index-url https://download.pytorch.org/whl/cpu'
  grep -E '^torch(vision)?==' "$all" | sed 's/$/+cpu/'
} > torch-cpu.txt
