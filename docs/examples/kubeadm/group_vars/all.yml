ansible_pipelining: true

# unkind describes the cluster to install in the environment.
kubernetes_version: "{{ lookup('env', 'UNKIND_KUBERNETES') }}"
api_host: "{{ lookup('env', 'UNKIND_API_HOST') }}"
pod_cidr: "{{ lookup('env', 'UNKIND_POD_CIDR') }}"
service_cidr: "{{ lookup('env', 'UNKIND_SERVICE_CIDR') }}"
cluster_dns: "{{ lookup('env', 'UNKIND_CLUSTER_DNS') }}"
cni_manifest: "{{ lookup('env', 'UNKIND_CNI_MANIFEST') }}"
dns_manifest: "{{ lookup('env', 'UNKIND_DNS_MANIFEST') }}"
sample_image: "{{ lookup('env', 'UNKIND_SAMPLE_IMAGE') }}"

# What fixed.yml changes where a machine needs it.
resolv_conf: /etc/resolv.conf
flannel_args: --kube-subnet-mgr

flannel_backend: vxlan
# Seconds to wait for the control plane, the nodes and DNS. `--slow` stretches them.
patience: "{{ 90 * lookup('env', 'UNKIND_SLOW') | int }}"
dns_patience: "{{ patience }}"
download_retries: 3
kubelet_unit: /etc/systemd/system/kubelet.service
state_file: /etc/example-install

first_control_plane: "{{ groups.kube_control_plane[0] }}"
