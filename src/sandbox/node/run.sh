# What a scheduler runs. bulkflow puts its settings before these lines, and the manifest after them.
# With $archive set, the node does not see the home, and results go into that file.

# Only the scheduler knows why a job was signalled, so such a job does not announce its end.
signalled=0
folder=

finish() {
  if [ -n "$folder" ] && [ -d "$folder/work" ]; then rm -rf "$folder/work"; fi
  if [ -n "$archive" ]; then (cd "$results" && tar -cf "$archive" jobs); fi
  exit "$signalled"
}

if [ -n "$archive" ]; then
  # HTCondor holds a job whose output file is missing.
  true >"$archive" && mkdir -p "$results/inbox" "$results/jobs"
else
  # A trap waits for the job, which so gets its time to shut down. HTCondor signals only this shell, not the job.
  trap 'signalled=1; finish' TERM
fi

{ read -r host </proc/sys/kernel/hostname; } 2>/dev/null || host=$(uname -n)

# HTCondor chooses among several sites, and its machine says which this is.
if [ -n "$site" ] && [ -f "${_CONDOR_MACHINE_AD-}" ]; then
  site=$(awk -F '"' -v site="$site" '/^GLIDEIN_CMSSite = / { site = $2 } END { print site }' "$_CONDOR_MACHINE_AD")
fi
if [ -n "$site" ]; then export BULKFLOW_SITE="$site"; fi

# Usage: run_attempt INDEX ATTEMPT JOB FOLDER
run_attempt() {
  folder=$results/$4
  news=$results/inbox/$3.$2
  mkdir -p "$folder/work" "$folder/outputs" || return

  # Should a scheduler start this slot a second time, the attempt still runs only once.
  set -C
  printf '%s\n' "$host" >"$folder/started" || folder=
  set +C
  [ -n "$folder" ] || return
  true >"$news.started"

  cd "$folder/work" || return
  {
    tar -xzf "$tarball" && (set -- "$1" "$2" "$folder" "$seconds" "$container" "$gpus" && . .bulkflow/job.sh)
  } </dev/null >"$folder/stdout.log" 2>"$folder/stderr.log"
  status=$?
  stage=unpack
  if [ -f .bulkflow/stage ]; then read -r stage <.bulkflow/stage; fi
  cd "$results" || return
  rm -rf "$folder/work" 2>/dev/null || { chmod -R u+rwX "$folder/work" && rm -rf "$folder/work"; }

  printf '%s\n' "$host $site" "$status" "$stage" end >"$folder/result" || return
  case "$status $stage" in
  *timeout) true >"$news.ended" ;;
  137* | 143*) signalled=1 ;;
  *) true >"$news.ended" ;;
  esac
}
