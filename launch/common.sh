# shellcheck shell=bash
# Sourced by the launchers.

dry_run=false

# Prints the comment at the top of the launcher.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

refuse() {
  printf '%s: error: %s\n' "${0##*/}" "$1" >&2
  exit 2
}

require_count() {
  [[ $2 =~ ^[1-9][0-9]*$ ]] || refuse "$1 takes a whole number from 1, not '$2'."
}

# Prints a line that any POSIX shell splits back into the same words.
quoted() {
  local word line='' plain='^[A-Za-z0-9_./:=,+@%-]+$' quote="'\\''"
  for word; do
    [[ $word =~ $plain ]] || word="'${word//\'/$quote}'"
    line+=" $word"
  done
  printf '%s\n' "${line# }"
}

run() {
  if $dry_run; then quoted "$@"; else "$@"; fi
}
