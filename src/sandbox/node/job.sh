# Runs one attempt in the unpacked tarball: set-up, updateConfig.sh, the command, then its outputs.
# Usage: sh .bulkflow/job.sh INDEX ATTEMPT FOLDER
# Leaves in .bulkflow/stage how far it came, and exits as that stage did.

# People write set-up lines for bash (source, module), so they get it where the node has it.
if [ -s .bulkflow/setup.sh ] && [ -z "${bulkflow_in_bash-}" ] && command -v bash >/dev/null; then
  bulkflow_in_bash=1 exec bash "$0" "$@"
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

# Calls a function with each file that a pattern matches. An empty IFS expands the pattern without splitting it.
bulkflow_for_matches() {
  IFS=
  for bulkflow_file in ./$2; do
    if [ -e "$bulkflow_file" ]; then "$1" "$bulkflow_file" || return; fi
  done
  unset IFS
}

bulkflow_note_inputs() {
  bulkflow_for_matches bulkflow_note_input "$1"
}

bulkflow_note_input() {
  if [ -f "$1" ]; then bulkflow_inputs="$bulkflow_inputs/$1//"; fi
}

bulkflow_keep_outputs() {
  bulkflow_kept=
  bulkflow_for_matches bulkflow_keep_output "$1" || return
  # An earlier pattern may have taken the files that this one asks for.
  cd "$bulkflow_folder/outputs" && bulkflow_for_matches bulkflow_count_output "$1" && cd "$bulkflow_work" || return
  [ -n "$bulkflow_kept" ] || bulkflow_missing=${bulkflow_missing:-$1}
}

bulkflow_count_output() {
  bulkflow_kept=1
}

bulkflow_keep_output() {
  # A file that came in the sandbox is no output, unless the job wrote to it.
  case $bulkflow_inputs in
  *"/$1//"*) if [ "$bulkflow_folder/started" -nt "$1" ]; then return; fi ;;
  esac
  bulkflow_target=$bulkflow_folder/outputs/${1%/*}
  [ -d "$bulkflow_target" ] || mkdir -p "$bulkflow_target" || return
  # A link could point into the working folder, which is about to go.
  if [ -L "$1" ] || { [ -d "$1" ] && [ -n "$(find "$1" -type l)" ]; } || [ -e "$bulkflow_folder/outputs/$1" ]; then
    cp -RL "$1" "$bulkflow_target"
  else
    mv "$1" "$bulkflow_target"
  fi
}

bulkflow_inputs=
bulkflow_each_output bulkflow_note_inputs

(
  bulkflow_path=$PATH
  bulkflow_export_env
  bulkflow_enter setup
  set --
  . .bulkflow/setup.sh
  set +eu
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
