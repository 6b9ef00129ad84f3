# Turns the first job's specification into that of the job at a given index of the bulk.
# Read by job.sh, after jobspec.sh.

# Usage: bulkflow_identify INDEX ATTEMPT
bulkflow_identify() {
  export BULKFLOW_ATTEMPT="$2"
  # With an input, a bulk's jobs need not be neighbours. This sets the job's distance from the first, and its files or its row.
  bulkflow_offset=$1
  if [ -f "$bulkflow_own/members.sh" ]; then . "$bulkflow_own/members.sh"; fi
  export BULKFLOW_JOB=$((bulkflow_first_job + bulkflow_offset))
  export BULKFLOW_RUN=$((bulkflow_first_run + bulkflow_offset))
  export BULKFLOW_JOB_NAME="$bulkflow_request-$BULKFLOW_RUN"
  export BULKFLOW_SEED=$(((bulkflow_first_seed - 1 + bulkflow_offset * bulkflow_seeds_per_job * bulkflow_seed_step) % bulkflow_max_seed + 1))
  if [ -n "$bulkflow_config" ]; then
    export BULKFLOW_CONFIG="$bulkflow_config"
  fi
  if [ -n "$bulkflow_events_per_job" ]; then
    export BULKFLOW_SKIP_EVENTS=$((BULKFLOW_JOB * bulkflow_events_per_job))
    export BULKFLOW_FIRST_EVENT=$((BULKFLOW_SKIP_EVENTS + 1))
    bulkflow_left=$((bulkflow_total_events - BULKFLOW_SKIP_EVENTS))
    export BULKFLOW_EVENTS=$((bulkflow_left < bulkflow_events_per_job ? bulkflow_left : bulkflow_events_per_job))
  fi
}

bulkflow_update_config() {
  case $bulkflow_config_language in
  pset) bulkflow_fill <"$bulkflow_own/pset-ending.py" >>"./$bulkflow_config" ;;
  cfg) bulkflow_check_mark && bulkflow_fill_in_place ;;
  text) bulkflow_fill_in_place ;;
  esac
}

# Set-up lines may edit a .cfg. One that they replaced has no placeholders, and would give all jobs one seed.
bulkflow_check_mark() {
  awk '/^# bulkflow job/ { found = 1 } END { exit !found }' <"./$bulkflow_config" && return
  echo "bulkflow: the set-up lines replaced $bulkflow_config, so it cannot get this job's values" >&2
  return 1
}

# Writing through the old file keeps its mode.
bulkflow_fill_in_place() {
  bulkflow_fill <"./$bulkflow_config" >"$bulkflow_own/config" && cat "$bulkflow_own/config" >"./$bulkflow_config"
}

# Fills in placeholders. Values come from the environment, so awk never reads one as an escape or a pattern.
bulkflow_fill() {
  LC_ALL=C INPUTS=${bulkflow_quoted_inputs-} PARENTS=${bulkflow_quoted_parents-} \
    awk -v variables="$bulkflow_variables bulkflowInputs INPUTS bulkflowParents PARENTS" \
    -v seeds="$bulkflow_seeds_per_job" -v step="$bulkflow_seed_step" -v max_seed="$bulkflow_max_seed" '
    BEGIN {
      count = split(variables, word, " ")
      for (i = 1; i < count; i += 2) value["{" word[i] "}"] = ENVIRON[word[i + 1]]
      for (i = 0; i < seeds; i++)
        value["{bulkflowSeed" i "}"] = sprintf("%.0f", (ENVIRON["BULKFLOW_SEED"] - 1 + i * step) % max_seed + 1)
    }
    {
      rest = $0
      while (match(rest, /[$][{][^}]*[}]|[{][{][A-Za-z_][A-Za-z0-9_]*[}][}]|[{][A-Za-z_][A-Za-z0-9_]*[}]/)) {
        text = substr(rest, RSTART, RLENGTH)
        if (text in value) text = value[text]
        else if (substr(text, 1, 2) == "{{") text = substr(text, 2, RLENGTH - 2)
        printf "%s%s", substr(rest, 1, RSTART - 1), text
        rest = substr(rest, RSTART + RLENGTH)
      }
      print rest
    }'
}
