# kubeadm only issues the certificates and kubeconfigs here.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 10.244.0.1}
nodeRegistration: {name: node, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0 # without one, kubeadm asks the internet
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: 10.96.0.0/16}
apiServer: {certSANs: [127.0.0.1]}
