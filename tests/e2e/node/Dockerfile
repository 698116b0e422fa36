# A whole Kubernetes cluster of one node, which cluster.py runs as a container, and its pause image.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
ARG DEBIAN_IMAGE=debian:trixie-slim

FROM ${PYTHON_IMAGE} AS kubernetes
COPY constraints.txt deploy/image/conda_programs.py /
RUN python -m venv /venv \
    && /venv/bin/pip install --no-cache-dir --constraint constraints.txt py-rattler \
    && /venv/bin/python conda_programs.py --into /programs \
        --packages kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd coredns \
        --programs etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy \
            kubeadm kubectl coredns

FROM ${DEBIAN_IMAGE} AS node
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        busybox-static catatonit containerd containernetworking-plugins iproute2 iptables mount prometheus runc \
    && apt-get clean
COPY --from=kubernetes /programs /usr/local/bin
COPY tests/e2e/node /etc/node
ENV KUBECONFIG=/etc/kubernetes/super-admin.conf
# Overlays cannot be stacked on the container's own overlay, so these need a real file system.
VOLUME ["/var/lib/containerd", "/var/lib/kubelet", "/var/lib/volumes", "/var/log"]
ENTRYPOINT ["catatonit", "--", "/etc/node/boot.sh"]

# With a shell, so that it can also be a test's workload.
FROM scratch AS pause
COPY --from=node /usr/bin/catatonit /usr/bin/busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
USER 65535:65535
ENTRYPOINT ["/bin/catatonit", "-P"]
