#!/bin/sh
# Throws darts at a square, and writes how many of them hit the quarter circle.

if [ "$BULKFLOW_RUN $BULKFLOW_ATTEMPT" = '57 1' ]; then
  echo 'Failing on purpose, to show a resubmission' >&2
  exit 1
fi

awk '
  { setting[$1] = $3 }
  END {
    srand(setting["seed"])
    for (dart = 0; dart < setting["darts"]; dart++) hits += rand() ^ 2 + rand() ^ 2 <= 1
    print hits, setting["darts"] >setting["output"]
  }' "$1"
