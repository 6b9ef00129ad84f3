# Runs one attempt in the unpacked tarball: set-up, updateConfig.sh, the command, then its outputs.
# Usage: sh .bulkflow/job.sh INDEX ATTEMPT FOLDER
# Leaves in .bulkflow/stage how far it came, and exits as that stage did.

# People write set-up lines for bash (source, module), so they get it where the node has it.
if [ -s .bulkflow/setup.sh ] && [ -z "${bulkflow_in_bash-}" ] && command -v bash >/dev/null; then
  bulkflow_in_bash=1 exec bash .bulkflow/job.sh "$@"
fi
unset bulkflow_in_bash

# A trap waits for the command, which so gets its time to shut down.
trap 'exit 143' TERM

bulkflow_folder=$3
bulkflow_work=$PWD
. .bulkflow/jobspec.sh
. .bulkflow/updateConfig.sh
bulkflow_identify "$1" "$2"

bulkflow_enter() {
  printf '%s\n' "$*" >"$bulkflow_work/.bulkflow/stage"
}

# Calls a function with each file that a pattern matches, and each file in a folder that it matches.
# An empty IFS expands the pattern without splitting it.
bulkflow_for_matches() {
  IFS=
  for bulkflow_match in ./$2; do bulkflow_walk "$1" "$bulkflow_match" || return; done
  unset IFS
}

bulkflow_walk() {
  if [ -d "$2" ]; then
    for bulkflow_entry in "$2"/* "$2"/.[!.]*; do bulkflow_walk "$1" "$bulkflow_entry" || return; done
  elif [ -f "$2" ]; then
    "$1" "$2"
  fi
}

bulkflow_note_inputs() {
  bulkflow_for_matches bulkflow_note_input "$1"
}

bulkflow_note_input() {
  bulkflow_inputs="$bulkflow_inputs/$1//"
}

bulkflow_keep_outputs() {
  bulkflow_kept=
  bulkflow_for_matches bulkflow_keep_output "$1" || return
  [ -n "$bulkflow_kept" ] || bulkflow_missing=${bulkflow_missing:-$1}
}

# A hard link costs no copy, and leaves the file in place for other patterns and links that name it.
bulkflow_keep_output() {
  # A file that came in the sandbox is no output, unless the job wrote to it.
  case $bulkflow_inputs in
  *"/$1//"*) if [ "$bulkflow_folder/started" -nt "$1" ]; then return 0; fi ;;
  esac
  bulkflow_kept=1
  bulkflow_target=$bulkflow_folder/outputs/$1
  if [ -e "$bulkflow_target" ]; then return 0; fi
  [ -d "${bulkflow_target%/*}" ] || mkdir -p "${bulkflow_target%/*}" || return
  { [ ! -L "$1" ] && ln "$1" "$bulkflow_target" 2>/dev/null; } || cp "$1" "$bulkflow_target"
}

bulkflow_inputs=
bulkflow_each_output bulkflow_note_inputs

(
  bulkflow_path=$PATH
  bulkflow_export_env
  bulkflow_enter setup
  set --
  . .bulkflow/setup.sh
  # After a syntax error in a file that it reads, bash goes on.
  bulkflow_status=$?
  set +eu
  [ "$bulkflow_status" = 0 ] || exit "$bulkflow_status"
  bulkflow_enter config
  cd "$bulkflow_work" || exit
  if [ -n "$bulkflow_config" ]; then (PATH=$bulkflow_path && bulkflow_update_config) || exit; fi
  bulkflow_enter command
  bulkflow_command
)
bulkflow_status=$?

bulkflow_missing=
if ! bulkflow_each_output bulkflow_keep_outputs && [ "$bulkflow_status" = 0 ]; then
  bulkflow_enter keep
elif read -r bulkflow_stage <.bulkflow/stage && [ "$bulkflow_stage $bulkflow_status" = 'command 0' ]; then
  if [ -n "$bulkflow_missing" ]; then bulkflow_enter outputs "$bulkflow_missing"; else bulkflow_enter "done"; fi
fi
exit "$bulkflow_status"
