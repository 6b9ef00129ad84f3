#!/bin/sh
# Stands in front of a scheduler's command, under that command's name. It signals the worker at an armed moment
# (see preload.js), and plays each mishap whose file it finds. It acts only on the jobs named in its arguments.
command=${0##*/}
PATH=$CRASH_REAL_PATH

case "$command $*" in
sbatch*) step=submit/slurm-prepare ;;
'scontrol release'*) step=submit/slurm-start ;;
squeue*) step=account/slurm-query ;;
condor_submit*) step=submit/htcondor-prepare ;;
condor_release*HoldReasonCode*) step=submit/htcondor-start ;;
condor_q*) step=account/htcondor-query ;;
*-submit*--register-only*) step=submit/glite-prepare ;;
*-submit*--start*) step=submit/glite-start ;;
*-status*) step=account/glite-query ;;
*-output*--nopurge*) step=account/glite-fetch ;;
*-output*) step=cleanup/glite-purge ;;
*) step=other ;;
esac
[ "$PPID" = "${CRASH_WORKER-}" ] || exec "$command" "$@"
for last; do :; done

reach() {
  { grep -qxF "$step:$1" "$CRASH_LANE/armed" && read -r signal <"$CRASH_LANE/armed" && rm "$CRASH_LANE/armed"; } 2>/dev/null ||
    return 0
  echo "$step:$1 $PPID" >>"$CRASH_LANE/hits"
  kill "-$signal" "$PPID"
  [ "$signal" = STOP ] || exit 1
}

# Usage: befalls MISHAP. Its file lists the steps that it waits for.
befalls() {
  { grep -qF -f "$CRASH_LANE/$1" && rm "$CRASH_LANE/$1"; } 2>/dev/null <<EOF || return
$step
EOF
  echo "$1 $step" >>"$CRASH_LANE/mishaps"
}

# The scheduler accepts the start, and then knows nothing of the jobs.
forget() {
  case $command in
  scontrol)
    squeue --noheader --jobs="$last" --format=%j >>"$CRASH_LANE/forgotten"
    scancel "$last"
    ;;
  condor_release)
    condor_qedit -constraint "$last" UserLog '"/dev/null"'
    condor_rm -constraint "$last"
    ;;
  *) rm -r "${GLITE_STAND_IN_HOME:?}/jobs/$(printf %.16s "${last##*/}")" ;;
  esac
  exit 0
}

start_at_once() {
  case $command in
  sbatch) scontrol release "$reply" ;;
  condor_submit) condor_release "${reply%%.*}" ;;
  *) "$command" --noint --start "$(sed -n 's/^The JobId is: //p' submit.log)" ;;
  esac
}

reach before
if befalls hang; then sleep 10; fi
# A repeated start may find jobs that have run. To forget those would destroy results, which the judge cannot know.
case $step in
*-start) grep -qxF "$last" "$CRASH_LANE/starts" 2>/dev/null || { echo "$last" >>"$CRASH_LANE/starts" && befalls forget && forget; } ;;
esac

reply=$("$command" "$@")
status=$?
case "$status ${CRASH_ONE_STEP-} $step" in '0 1 '*-prepare) start_at_once >/dev/null ;; esac

echo "$step" >>"$CRASH_LANE/passed"
reach after
if befalls lose-reply; then echo 'Socket timed out' >&2 && exit 1; fi
[ -z "$reply" ] || printf '%s\n' "$reply" | grep -vF -f "$CRASH_LANE/forgotten"
exit "$status"
