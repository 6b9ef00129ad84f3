# Moves the files that a job has declared into its attempt's folder. Read by job.sh.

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

# Before the job runs: notes the files of the sandbox that look like outputs.
bulkflow_note_inputs() {
  bulkflow_inputs=
  bulkflow_each_output bulkflow_note_pattern
}

bulkflow_note_pattern() {
  bulkflow_for_matches bulkflow_note_file "$1"
}

bulkflow_note_file() {
  bulkflow_inputs="$bulkflow_inputs/$1//"
}

# After it: sets $bulkflow_output_count, and $bulkflow_missing to the first pattern that matched nothing.
bulkflow_keep_outputs() {
  bulkflow_missing='' bulkflow_output_count=0
  bulkflow_each_output bulkflow_keep_pattern
}

bulkflow_keep_pattern() {
  bulkflow_matched=
  bulkflow_for_matches bulkflow_keep_file "$1" || return
  [ -n "$bulkflow_matched" ] || bulkflow_missing=${bulkflow_missing:-$1}
}

bulkflow_keep_file() {
  # A file that came in the sandbox is no output, unless the job wrote to it.
  case $bulkflow_inputs in
  *"/$1//"*) if [ "$bulkflow_folder/started" -nt "$1" ]; then return 0; fi ;;
  esac
  bulkflow_matched=1
  bulkflow_target=$bulkflow_folder/outputs/$1
  if [ -e "$bulkflow_target" ]; then return 0; fi
  bulkflow_output_count=$((bulkflow_output_count + 1))
  [ -d "${bulkflow_target%/*}" ] || mkdir -p "${bulkflow_target%/*}" || return
  # A hard link costs no copy, and leaves the file in place for other patterns and links that name it.
  { [ ! -L "$1" ] && ln "$1" "$bulkflow_target" 2>/dev/null; } || cp "$1" "$bulkflow_target"
}
