# shellcheck shell=bash disable=SC2154 # rig sets the variables
# The rig's network. A namespace named as FOLDER/rig-name says holds a bridge, the rules that lose
# packets, and the initiators. Each node's namespace has one veth into the bridge, and another
# straight to the initiators, which no fault touches. Nothing leads outside.

hub() {
	[[ -e $rig/rig-name ]] || die "$rig is not up"
	ip netns exec "$(<"$rig/rig-name")" "$@"
}

network_up() {
	[[ ! -e $rig/rig-name || ! -e /run/netns/$(<"$rig/rig-name") ]] || return 0
	local name=sdrig-$$-$RANDOM
	rm -f "$rig"/?/*.pid
	echo "$name" >"$rig/rig-name"
	ip netns add "$name"
	# corosync leaves files in /dev/shm when it is killed, so each rig has its own.
	mkdir -p "/run/$name"
	ip -netns "$name" -batch - <<-END
		link set lo up
		link add hub mtu 9000 type bridge
		link set hub up
	END
	hub nft 'add table bridge rig; add chain bridge rig faults { type filter hook forward priority 0; }'
}

network_add() {
	local name address
	name=$(<"$rig/rig-name")
	address=$subnet.$(node_number "$1")
	[[ ! -e /run/netns/$name-$1 ]] || return 0
	ip netns add "$name-$1"
	ip -netns "$name" -batch - <<-END
		link add node-$1 mtu 9000 type veth peer name eth0 mtu 9000 netns $name-$1
		link set node-$1 master hub up
		link add iscsi-$1 mtu 9000 type veth peer name eth1 mtu 9000 netns $name-$1
		address add $subnet.254/32 dev iscsi-$1
		link set iscsi-$1 up
		route add $address/32 dev iscsi-$1
	END
	ip -netns "$name-$1" -batch - <<-END
		link set lo up
		address add $address/24 dev eth0
		link set eth0 up
		link set eth1 up
		route add $subnet.254/32 dev eth1 src $address
	END
}

# network_limit RATE|off: what each node may send to the others, and be sent by them.
network_limit() {
	local name node queue=(tbf rate "$1" burst 64kb latency 30ms)
	name=$(<"$rig/rig-name")
	[[ $1 != off ]] || queue=(pfifo limit 10000)
	for node in $(nodes_of all); do
		tc -netns "$name" qdisc replace dev "node-$node" root "${queue[@]}"
		tc -netns "$name-$node" qdisc replace dev eth0 root "${queue[@]}"
	done
}

# network_lose NODES from|to...
network_lose() {
	local nodes node ports='' direction
	nodes=$(nodes_of "$1")
	for node in $nodes; do ports+="node-$node,"; done
	for direction in "${@:2}"; do
		if [[ $direction == from ]]; then
			hub nft "add rule bridge rig faults iifname { $ports } oifname != { $ports } ether type ip drop"
		else
			hub nft "add rule bridge rig faults iifname != { $ports } oifname { $ports } ether type ip drop"
		fi
	done
}

network_down() {
	local name namespace
	[[ -e $rig/rig-name ]] || return 0
	name=$(<"$rig/rig-name")
	[[ $name == sdrig-* ]] || die "$rig/rig-name was not written by this script"
	# After a reboot the namespaces are gone, and the process ids are other programs'.
	[[ ! -e /run/netns/$name ]] || parts_end KILL all
	for namespace in "/run/netns/$name" "/run/netns/$name"-?; do
		[[ ! -e $namespace ]] || ip netns delete "${namespace##*/}"
	done
	rm -rf "/run/$name" "$rig/rig-name" "$rig"/?/*.pid
}
