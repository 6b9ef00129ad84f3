#!/bin/sh
# Makes TEMPORAL_NAMESPACE at TEMPORAL_ADDRESS, unless it is there. The worker adds the search attributes.
set -eu

namespace() { temporal operator namespace "$@" --namespace "$TEMPORAL_NAMESPACE"; }

# The port opens before the server serves, and a new namespace takes some seconds to become usable.
for _ in $(seq 60); do
  if namespace describe >/dev/null 2>&1 || namespace create --retention 168h; then
    if temporal workflow count --namespace "$TEMPORAL_NAMESPACE" >/dev/null; then exit 0; fi
  fi
  sleep 2
done
echo "The namespace $TEMPORAL_NAMESPACE could not be made at $TEMPORAL_ADDRESS" >&2
exit 1
