#!/bin/sh
# Records docs/demo.gif from demo.tape.
set -eu
cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

vhs --output "$temp_directory/raw.gif" examples/demo.tape
gifsicle --optimize=3 --lossy=60 "$temp_directory/raw.gif" --output docs/demo.gif
