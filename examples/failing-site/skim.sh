#!/bin/sh
# Stands for a skim, and for a site whose software area is broken.
if [ "$BULKFLOW_SITE" = T2_XX_Hill ]; then
  echo 'cannot open libPhysics.so' >&2
  exit 127
fi
echo "skimmed $1" >skim.txt
