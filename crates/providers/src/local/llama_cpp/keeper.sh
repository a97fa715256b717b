# shellcheck shell=sh
# Runs its arguments for as long as anything holds its input, a named pipe, open for writing. The kernel closes that
# pipe for a program that dies, even by SIGKILL. It leads a process group, all of which ends with it.
exec 3<&0 </dev/null
"$@" 3<&- &
server=$!
trap '' HUP INT TERM
{
    read -r _ <&3
    exec 3<&-
    kill -s TERM 0
    sleep 1
    kill -s KILL "$server"
} >/dev/null 2>&1 &
exec 3<&-
wait "$server" 2>/dev/null
echo "keeper: $?"
kill -s KILL 0
