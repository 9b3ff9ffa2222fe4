#!/usr/bin/env bash
# The steered cable obeys its commands in order, on any number of ranks.
# LABEL: alone
set -euo pipefail
# shellcheck source=c_tests/cxx/expect.bash
source "$SOURCE_DIR/c_tests/cxx/expect.bash"

# Settled, a sealed cable of two compartments has V - Em = I / g * (g + a, a) / (g + 2a), where
# g = 1 / Rm and a = 1 is the axial conductance. One of the three ranks owns nothing.
prints "Vm = -63 -64" job 3 steered --compartments 2 \
  --commands "set Rm all 1; set inject 0 3; run 1000; get Vm"

cat >commands <<'END'
ramp initVm -70 -59   # one millivolt apart
set inject 11 0.5
reinit; get Vm
run 20; get Vm 11
END
for _ in 1 2 3 4 5; do echo "reinit; run 7; get Vm" >>commands; done
printf 'quit\nget Em\n' >>commands

serial=$(job 1 steered <commands)
holds "$serial" $'Vm = -70 -69 -68 -67 -66 -65 -64 -63 -62 -61 -60 -59\nt = 0.2 ms\nVm[11] = '
[[ $(grep -c '^t = 0.07 ms$' <<<"$serial") == 5 && $serial != *Em* ]] || fail "$serial"

# Each run follows its reinit at once, while the last worker is still inside that.
for settings in "" transport=mpi ranks_per_node=2; do
  diff <(echo "$serial") <(job 4 steered --lag 20 --settings "$settings" <commands)
done

# Mistakes are named, change nothing, and end neither the session nor a worker.
status=0
job 2 steered >output 2>errors --commands \
  "set Cm 11 0; ramp Cm 1 0; get Vn; get Vm 12; run -1; run; walk; get Cm 11; get Cm 0" || status=$?
((status == 1)) || fail "mistakes gave exit status $status"
diff output <(printf 'Cm[11] = 0.1\nCm[0] = 0.1\n')
[[ $(grep -c "Cm must be at least" errors) == 2 ]] || fail "$(<errors)"
for complaint in '"Vn"; the choices are Vm' '"12"; give a whole number from 0 to 11' '"-1"' \
  "wrong number of arguments" '"walk"'; do
  holds "$(<errors)" "$complaint"
done
