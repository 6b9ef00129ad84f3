# What a scheduler runs. bulkflow puts its settings before these lines, and the manifest after them.
# With $archive set, the node does not see the home, and results go into that file.

# Only the scheduler knows why a job was signalled, so such a job does not announce its end.
signalled=0
folder=
# Where a slot of several jobs keeps the unpacked tarball, and the working folders that its jobs left empty.
unpacked=
emptied=

finish() {
  if [ -n "$folder" ] && [ -d "$folder/work" ]; then emptied="$emptied ${folder#"$results"/}/work"; fi
  # shellcheck disable=SC2086 # Attempts' folders are named by numbers.
  if [ -n "$unpacked$emptied" ]; then cd "$results" && rm -rf $emptied ${unpacked:+"$unpacked"}; fi
  if [ -n "$archive" ]; then cd "$results" && tar -cf "$archive" jobs; fi
  exit "$signalled"
}

if [ -n "$archive" ]; then
  # HTCondor holds a job whose output file is missing.
  true >"$archive"
elif [ -z "${_CONDOR_JOB_AD-}" ]; then
  # A trap waits for the job, which so gets its time to shut down. HTCondor signals only this shell, not the job.
  trap 'signalled=1; finish' TERM
fi

{ read -r host </proc/sys/kernel/hostname; } 2>/dev/null || host=$(uname -n)

# HTCondor chooses among several sites, and its machine says which this is.
if [ -n "$site" ] && [ -f "${_CONDOR_MACHINE_AD-}" ]; then
  site=$(awk -F '"' -v site="$site" '/^GLIDEIN_CMSSite = / { site = $2 } END { print site }' "$_CONDOR_MACHINE_AD")
fi
if [ -n "$site" ]; then export BULKFLOW_SITE="$site"; fi

# A large sandbox is not in the tarball, but a file of its own.
extract() {
  if [ -n "$sandbox" ]; then tar -xzf "$sandbox" || return; fi
  tar -xzf "$tarball"
}

# Starting a program costs more than a short job, so all that a slot's jobs can share is done once, here.
# Usage: prepare FOLDER...
prepare() {
  if [ "$#" -gt 1 ]; then unpacked=$scratch/slot-$host-$$; fi
  for attempt; do
    set -- "$@" "$results/$attempt/work" "$results/$attempt/outputs"
    shift
  done
  mkdir -p "$results/inbox" "$@" ${unpacked:+"$unpacked"}
  # After a failure each job unpacks for itself, and so logs the reason.
  if [ -n "$unpacked" ] && (cd "$unpacked" && extract) 2>/dev/null; then is_unpacked=1; fi
}

# Fills the working folder, and sets $bulkflow_own to the folder of bulkflow's own files.
unpack() {
  bulkflow_own=$PWD/.bulkflow
  [ -n "${is_unpacked-}" ] || { extract; return; }
  bulkflow_own=$unpacked/.bulkflow
  set --
  for entry in "$unpacked"/* "$unpacked"/.[!.]* "$unpacked"/..?*; do
    if [ -e "$entry" ] && [ "$entry" != "$bulkflow_own" ]; then set -- "$@" "$entry"; fi
  done
  [ "$#" = 0 ] || cp -Rp "$@" .
}

# Usage: clear_work FOLDER
clear_work() {
  for entry in "$folder"/work/* "$folder"/work/.[!.]*; do
    [ -e "$entry" ] || continue
    rm -rf "$folder/work" 2>/dev/null || { chmod -R u+rwX "$folder/work" && rm -rf "$folder/work"; }
    return
  done
  emptied="$emptied $1/work"
}

# Usage: run_attempt INDEX ATTEMPT JOB FOLDER
run_attempt() {
  folder=$results/$4
  news=$results/inbox/$3.$2

  # Should a scheduler start this slot a second time, the attempt still runs only once.
  set -C
  printf '%s\n' "$host" >"$folder/started" || folder=
  set +C
  [ -n "$folder" ] || return
  true >"$news.started"

  cd "$folder/work" || return
  {
    unpack && (set -- "$1" "$2" "$folder" "$seconds" "$container" "$gpus" "$bulkflow_own" && . "$bulkflow_own/job.sh")
  } </dev/null >"$folder/stdout.log" 2>"$folder/stderr.log"
  status=$?
  stage=unpack
  if [ -f "$bulkflow_own/stage-$1" ]; then while read -r line; do stage=$line; done <"$bulkflow_own/stage-$1"; fi
  cd "$results" || return
  clear_work "$4"

  printf '%s\n' "$host $site" "$status" "$stage" end >"$folder/result" || return
  case "$status $stage" in
  *timeout) true >"$news.ended" ;;
  137* | 143*) signalled=1 ;;
  *) true >"$news.ended" ;;
  esac
}
