#!/usr/bin/env bash
# Run a cluster of one node. Each program logs to /var/log/node; when one of them ends, so does the container.
set -euo pipefail

# The pod bridge's own address, which keeps every certificate and configuration file the same on any host.
address=10.244.0.1
pod_range=10.244.0.0/24
service_range=10.96.0.0/16
pki=/etc/kubernetes/pki

# start PROGRAM [ARGUMENT…]
start() {
    "$@" >"/var/log/node/$1.log" 2>&1 &
}

# Docker mounts these read-only. Both show only this container's own namespaces.
open_network_settings_and_cgroups() {
    local path
    mount --bind /proc/sys/net /proc/sys/net
    for path in /proc/sys/net $(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET); do
        mount -o remount,bind,rw "$path"
    done
}

# The kubelet insists on settings that belong to the whole machine, and the kernel is the host's.
# So it is shown ordinary files that hold the values it wants.
mask_host_settings() {
    local setting stand_in
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        stand_in=$(mktemp)
        echo "${setting#*=}" >"$stand_in"
        mount --bind "$stand_in" "/proc/sys/${setting%=*}"
    done
}

# With NODE_CPUS, the node claims at least that many CPUs, so that pods may request more than the machine has.
# The kubelet adds up the CPUs of every NUMA node, so it is shown several that all hold the real ones.
overstate_cpus() {
    [[ -n ${NODE_CPUS:-} ]] || return 0
    local copy nodes=/sys/devices/system/node real
    real=$(getconf _NPROCESSORS_ONLN)
    mount --types tmpfs tmpfs $nodes
    for ((copy = 0; copy * real < NODE_CPUS; copy++)); do
        mkdir $nodes/node$copy
        ln --symbolic /sys/devices/system/cpu/cpu[0-9]* $nodes/node$copy
    done
    # The pods' weight follows that count. The node's own programs get as much, or busy pods would starve them.
    if [[ -f /sys/fs/cgroup/node/cpu.weight ]]; then
        echo $((NODE_CPUS * 1024 * 10000 / 262144)) >/sys/fs/cgroup/node/cpu.weight
    else
        mkdir /sys/fs/cgroup/cpu/node
        echo $((NODE_CPUS * 1024)) >/sys/fs/cgroup/cpu/node/cpu.shares
        echo $$ >/sys/fs/cgroup/cpu/node/cgroup.procs
    fi
}

# Under cgroup v2, a group can hand controllers to its children only while it holds no process itself.
delegate_cgroups() {
    [[ -f /sys/fs/cgroup/cgroup.controllers ]] || return 0
    local pid
    mkdir /sys/fs/cgroup/node
    for pid in 1 $$; do
        echo "$pid" >/sys/fs/cgroup/node/cgroup.procs
    done
    sed -E 's/(\w+)/+\1/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
}

# Without a default route, a packet for a stale pod or Service address cannot leave the container.
create_network() {
    ip link add pods type bridge
    ip address add "$address/24" dev pods
    ip link set pods up
    ip route add "$service_range" dev pods
    ip route delete default
    echo 1 >/proc/sys/net/ipv4/ip_forward
    install -D /etc/node/pods.conflist /etc/cni/net.d/pods.conflist
}

create_credentials() {
    kubeadm init phase certs all --config /etc/node/kubeadm.yaml
    kubeadm init phase kubeconfig all --config /etc/node/kubeadm.yaml
}

start_control_plane() {
    start etcd --data-dir /var/lib/volumes/etcd
    start kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --advertise-address "$address" --service-cluster-ip-range "$service_range" \
        --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
        --client-ca-file $pki/ca.crt \
        --tls-cert-file $pki/apiserver.crt --tls-private-key-file $pki/apiserver.key \
        --kubelet-client-certificate $pki/apiserver-kubelet-client.crt \
        --kubelet-client-key $pki/apiserver-kubelet-client.key \
        --kubelet-preferred-address-types InternalIP \
        --service-account-issuer https://kubernetes.default.svc.cluster.local \
        --service-account-key-file $pki/sa.pub --service-account-signing-key-file $pki/sa.key
    until kubectl get --raw /readyz >/dev/null 2>&1; do
        kill -0 $!
        sleep 0.5
    done
    kubectl apply --filename /etc/node/objects.yaml
    start kube-controller-manager --kubeconfig /etc/kubernetes/controller-manager.conf \
        --leader-elect=false --secure-port 0 --use-service-account-credentials \
        --root-ca-file $pki/ca.crt --service-account-private-key-file $pki/sa.key
    start kube-scheduler --kubeconfig /etc/kubernetes/scheduler.conf --leader-elect=false --secure-port 0
}

start_node() {
    start kubelet --config /etc/node/kubelet.yaml --kubeconfig /etc/kubernetes/kubelet.conf --node-ip "$address"
    # Zero leaves the size of the connection table, which is the host's, as it is.
    start kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$pod_range" --conntrack-max-per-core 0
    start coredns -conf /etc/node/Corefile
    start prometheus --config.file /etc/node/prometheus.yaml --storage.tsdb.path /var/lib/volumes/prometheus
}

mkdir -p /var/log/node /var/lib/volumes/{0,1,2}
mount --make-rshared /
open_network_settings_and_cgroups
mask_host_settings
delegate_cgroups
overstate_cpus
create_network
create_credentials
start containerd --config /etc/node/containerd.toml
start_control_plane
start_node
wait -n
