#!/bin/sh
# Stands for a fit. Usage: fit.sh MASS COUPLING
awk -v mass="$1" -v coupling="$2" 'BEGIN {
  max_steps = 1000
  steps = mass * coupling
  if (steps > max_steps) {
    print "no convergence in " max_steps " steps" >"/dev/stderr"
    exit 3
  }
  print mass, coupling, exp(-mass / 500) * coupling ^ 2 >"limit.txt"
}'
