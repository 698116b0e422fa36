# Timings are the defaults, so that what the tests observe is what a user's node does.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication:
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
protectKernelDefaults: true
failSwapOn: false
# The disk is the host's: however full it is, evict nothing, and keep the images, which cannot be pulled again.
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
