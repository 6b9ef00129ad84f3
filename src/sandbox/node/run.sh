# What a scheduler runs. bulkflow puts $tarball and $results before these lines, and the manifest after them.

# A slot that is told to stop leaves no result: the scheduler knows the reason.
trap 'exit 143' TERM

{ read -r host </proc/sys/kernel/hostname; } 2>/dev/null || host=$(uname -n)

# Usage: run_attempt INDEX ATTEMPT JOB FOLDER
run_attempt() {
  folder=$results/$4
  news=$results/inbox/$3.$2
  mkdir -p "$folder/work" "$folder/outputs" || return

  # Should a scheduler start this slot a second time, the attempt still runs only once.
  set -C
  printf '%s\n' "$host" >"$folder/started" || { set +C && return; }
  set +C
  true >"$news.started"

  cd "$folder/work" || return
  {
    tar -xzf "$tarball" && (set -- "$1" "$2" "$folder" && . .bulkflow/job.sh)
  } </dev/null >"$folder/stdout.log" 2>"$folder/stderr.log"
  status=$?
  stage=unpack
  if [ -f .bulkflow/stage ]; then read -r stage <.bulkflow/stage; fi
  cd "$results" || return
  rm -rf "$folder/work" 2>/dev/null || { chmod -R u+rwX "$folder/work" && rm -rf "$folder/work"; }

  printf '%s\n' "$host" "$status" "$stage" end >"$folder/result" && true >"$news.ended"
}
