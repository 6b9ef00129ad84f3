#!/bin/sh
# The job of the crash test. It puts each of its runs on record, outside bulkflow's home.
# Usage: job.sh LANE REQUEST BULK_SIZE SECONDS
lane=$1 request=$2 bulk=$((BULKFLOW_JOB / $3))
run="$request $BULKFLOW_JOB $BULKFLOW_ATTEMPT $(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')"

echo "$run began" >>"$lane/record"
sleep "$4"
set -- "$lane/home/requests/$request".*/cache/0/000/$bulk*/bulk-$bulk.tar.gz
[ -f "$1" ] || echo "$run no-tarball" >>"$lane/record"
echo "$run" >result.txt
if [ $((BULKFLOW_JOB % 4)) = 1 ] && [ "$BULKFLOW_ATTEMPT" = 1 ]; then
  echo "$run failed" >>"$lane/record"
  exit 9
fi
echo "$run succeeded" >>"$lane/record"
