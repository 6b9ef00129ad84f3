# Finds the files that a job has declared, and keeps them. Read by job.sh.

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

# A file that came in the sandbox is no output, unless the job wrote to it.
bulkflow_is_output() {
  case $bulkflow_inputs in *"/$1//"*) [ ! "$bulkflow_folder/started" -nt "$1" ] ;; esac
}

# After the job: sets $bulkflow_missing to the first pattern that matches no output.
bulkflow_find_missing() {
  bulkflow_missing=
  bulkflow_each_output bulkflow_check_pattern
}

bulkflow_check_pattern() {
  bulkflow_matched=
  bulkflow_for_matches bulkflow_check_file "$1"
  [ -n "$bulkflow_matched" ] || bulkflow_missing=${bulkflow_missing:-$1}
}

bulkflow_check_file() {
  if bulkflow_is_output "$1"; then bulkflow_matched=1; fi
}

# Stores each output with the function $1, lists it in the file "files", and sets $bulkflow_output_count.
bulkflow_keep_outputs() {
  bulkflow_store=$1 bulkflow_kept='' bulkflow_output_count=0 bulkflow_adler32='' bulkflow_taken_by=''
  bulkflow_each_output bulkflow_keep_pattern
}

bulkflow_keep_pattern() {
  bulkflow_for_matches bulkflow_keep_file "$1"
}

bulkflow_keep_file() {
  case $bulkflow_kept in *"/$1//"*) return 0 ;; esac
  bulkflow_is_output "$1" || return 0
  bulkflow_kept="$bulkflow_kept/$1//"
  bulkflow_output_count=$((bulkflow_output_count + 1))
  # Some builds of BusyBox lack cksum.
  bulkflow_sum=$(cksum <"$1" 2>/dev/null) || bulkflow_sum="- $(wc -c <"$1")"
  "$bulkflow_store" "$1" &&
    printf '%s\0' "${1#./}" "$bulkflow_sum" "$bulkflow_adler32" "$bulkflow_taken_by" >>"$bulkflow_folder/files"
}

bulkflow_store_in_folder() {
  bulkflow_link "$1" "$bulkflow_folder/outputs/$1"
}

# A hard link costs no copy, and leaves the file in place for other links that name it.
bulkflow_link() {
  [ -d "${2%/*}" ] || mkdir -p "${2%/*}" || return
  { [ ! -L "$1" ] && ln "$1" "$2" 2>/dev/null; } || cp "$1" "$2"
}
