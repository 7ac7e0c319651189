# What the stand-ins share. Each plays one resource manager's command: it refuses
# what that command's manual does not allow, and starts its tasks on the hosts of
# the test cluster, the last host first.
#
# STANDIN_HOSTS lists the job's hosts, STANDIN_CLUSTER is contrib/testcluster,
# and STANDIN_LOG gets a line for each call. The test DVM's secret is kept beside
# that file, for the test to look for in the arguments.
set -u
echo "${0##*/} $*" >>"$STANDIN_LOG"
[[ -z ${PRTE_DVM_SECRET-} ]] || echo "$PRTE_DVM_SECRET" >"${STANDIN_LOG%/*}/secret"

refuse() {
	echo "${0##*/}: $*" >&2
	exit "${refusal:-255}"
}

# on HOST [VAR=VALUE]... COMMAND...: run a task, with what a manager gives each node.
on() {
	[[ " $STANDIN_HOSTS " == *" $1 "* ]] || refuse "$1 is not in the job"
	[[ -z ${STANDIN_BROKEN-} ]] || refuse "$STANDIN_BROKEN"
	sleep "0.0$((3 * (4 - ${1#node})))"
	local grants=(SLINGSHOT_VNIS="vni-$1" CUDA_VISIBLE_DEVICES="gpu-$1")
	[[ -z ${grants_nothing-} ]] || grants=()
	"$STANDIN_CLUSTER" run "$1" -- env ${clear_environment:+-i} "${grants[@]}" "${@:2}"
}

# on_each COUNT HOSTS COMMAND...: run one task a host, and wait for them all.
# The manager numbers the hosts in its own order, which is the reverse of HOSTS.
on_each() {
	local hosts host index=0 pid pids=() status=0
	read -ra hosts <<<"$(tr , '\n' <<<"$2" | tac | xargs)"
	((${#hosts[@]} == $1)) || refuse "$1 tasks do not fit ${#hosts[@]} hosts"
	for host in "${hosts[@]}"; do
		# shellcheck disable=SC2046
		on "$host" $(task_variables "$host" $((index++))) "${@:3}" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
	exit $status
}
