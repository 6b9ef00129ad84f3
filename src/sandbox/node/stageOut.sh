# Copies an output to storage, so that it need not pass through the submit host. Read by job.sh.
# A copy is written under a temporary name, checked, and only then renamed. Its name holds the attempt's
# number, so no other attempt can replace it.

# Tries the destinations in order, for three rounds. Sets $bulkflow_adler32, and $bulkflow_taken_by to the one that worked.
bulkflow_stage_out() {
  bulkflow_source=$1
  bulkflow_name=${bulkflow_folder##*/jobs/}/${1#./}
  case $bulkflow_name in *[!A-Za-z0-9._/+=,@-]*)
    echo "bulkflow: $1 cannot be staged out: use only letters, digits and . _ + = , @ - in its name" >&2
    return 1
    ;;
  esac
  bulkflow_adler32=$(bulkflow_adler32_of "$1") || return
  for bulkflow_round in 1 2 3; do
    bulkflow_each_destination && return
    [ "$bulkflow_round" = 3 ] || sleep "$bulkflow_stage_out_delay"
  done
  return 1
}

# Usage: bulkflow_try NUMBER PLACE TOOL PREFIX SUFFIX. A destination with a place serves that site or subsite alone.
bulkflow_try() {
  case $2 in '' | "$bulkflow_site" | "$bulkflow_site/$bulkflow_subsite") ;; *) return 1 ;; esac
  set -- "$1" "$3" "$4$bulkflow_name$5" "$4$bulkflow_name.partial$5"
  if "bulkflow_put_$2" "$4" "$3" </dev/null >&2; then
    printf '%s %s\n' "$2" "$3" >>"$bulkflow_own/staged-$BULKFLOW_JOB"
    bulkflow_taken_by=$1
  else
    echo "bulkflow: stage-out to $3 failed" >&2
    "bulkflow_remove_$2" "$4" </dev/null >/dev/null 2>&1
    return 1
  fi
}

# An attempt that fails leaves none of its files.
bulkflow_withdraw() {
  [ -f "$bulkflow_own/staged-$BULKFLOW_JOB" ] || return 0
  while IFS=' ' read -r bulkflow_tool bulkflow_url; do "bulkflow_remove_$bulkflow_tool" "$bulkflow_url" </dev/null >&2; done <"$bulkflow_own/staged-$BULKFLOW_JOB"
}

# The node's own configuration knows best where it is.
bulkflow_find_site() {
  set -- "${SITECONFIG_PATH:-/cvmfs/cms.cern.ch/SITECONF/local}/JobConfig/site-local-config.xml"
  bulkflow_site=${BULKFLOW_SITE-} bulkflow_subsite=
  if [ -f "$1" ]; then
    bulkflow_site=$(awk -F "[\"']" '/<site +name *=/ { print $2; exit }' "$1")
    bulkflow_subsite=$(awk -F "[\"']" '/<subsite +name *=/ { print $2; exit }' "$1")
  fi
  # By default XRootD waits for many minutes on a server that is down.
  export XRD_CONNECTIONRETRY="${XRD_CONNECTIONRETRY:-2}" XRD_CONNECTIONWINDOW="${XRD_CONNECTIONWINDOW:-15}"
}

bulkflow_adler32_of() {
  if command -v xrdadler32 >/dev/null; then
    xrdadler32 "$1" | awk '{ print $1 }'
  elif command -v gfal-sum >/dev/null; then
    gfal-sum "file://$PWD/$1" ADLER32 | awk '{ print $NF }'
  else
    od -An -v -tu1 "$1" | awk 'BEGIN { a = 1 } { for (i = 1; i <= NF; i++) { a += $i; b += a } a %= 65521; b %= 65521 }
      END { printf "%04x%04x\n", b, a }'
  fi
}

# Usage: bulkflow_matches STAT_OUTPUT CHECKSUM_OUTPUT COMMAND...
# A server that gives no checksum has its copy read back with COMMAND.
bulkflow_matches() {
  [ "$(printf '%s\n' "$1" | awk '$1 == "Size:" { print $2 }')" = "${bulkflow_sum#* }" ] || return
  if [ -n "$2" ]; then
    [ "$((0x${2##* }))" = "$((0x$bulkflow_adler32))" ]
  else
    shift 2 && [ "$("$@" | cksum)" = "$bulkflow_sum" ]
  fi
}

# Each takes the temporary address, then the final one.
bulkflow_put_cp() {
  mkdir -p "${1%/*}" && cp "$bulkflow_source" "$1" && [ "$(cksum <"$1")" = "$bulkflow_sum" ] && mv "$1" "$2"
}

bulkflow_remove_cp() {
  rm -f "$1"
}

# Splits root://server//path into $bulkflow_server and $bulkflow_remote.
bulkflow_split_url() {
  bulkflow_remote=${1#*://*/}
  bulkflow_server=${1%"/$bulkflow_remote"}
  bulkflow_remote=/${bulkflow_remote#/}
}

bulkflow_put_xrdcp() {
  bulkflow_split_url "$2" && set -- "$1" "$bulkflow_remote" && bulkflow_split_url "$1"
  xrdcp --silent --force --path "$bulkflow_source" "$1" &&
    bulkflow_matches "$(xrdfs "$bulkflow_server" stat "$bulkflow_remote")" \
      "$(xrdfs "$bulkflow_server" query checksum "$bulkflow_remote" 2>/dev/null | awk '$1 == "adler32"')" xrdcp --silent "$1" - &&
    xrdfs "$bulkflow_server" mv "$bulkflow_remote" "$2"
}

bulkflow_remove_xrdcp() {
  bulkflow_split_url "$1" && xrdfs "$bulkflow_server" rm "$bulkflow_remote"
}

bulkflow_put_gfal() {
  gfal-copy --force --parent "file://$PWD/$bulkflow_source" "$1" &&
    bulkflow_matches "$(gfal-stat "$1")" "$(gfal-sum "$1" ADLER32 2>/dev/null)" gfal-cat --bytes "$1" &&
    gfal-rename "$1" "$2"
}

bulkflow_remove_gfal() {
  gfal-rm "$1"
}
