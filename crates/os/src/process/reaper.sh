# shellcheck shell=sh
# Reads "TICKET PID" when a child starts and "TICKET" when it has ended. At the end of its input, which comes when
# the program that started it is gone, it ends what is left, after $1 seconds if that is given.
trap '' HUP INT QUIT TERM
left=
while read -r ticket id; do
    kept=${id:+ $ticket:$id}
    for entry in $left; do
        [ "${entry%:*}" = "$ticket" ] || kept="$kept $entry"
    done
    left=$kept
done
[ -n "$left" ] || exit 0
[ -z "$1" ] || sleep "$1"

signal() {
    for entry in $left; do
        kill -s "$1" -- "-${entry#*:}" || kill -s "$1" "${entry#*:}"
    done
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        fields=${line##*) }
        fields=${fields#* * }
        group=${fields%% *}
        fields=${fields#* }
        session=${fields%% *}
        case "$left " in *":$session "*) [ "$group" = "$session" ] || kill -s "$1" "${line%% *}" ;; esac
    done
}
signal TERM
sleep 0.5
signal KILL
