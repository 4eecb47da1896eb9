# Gives a bare machine what a prepared one has. The lab's mirror answers for the URLs.
- name: Install the runtime and the kubelet
  hosts: k8s_cluster
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Look for a kubelet
      ansible.builtin.stat: {path: "{{ kubelet_unit }}"}
      register: kubelet

    - name: Install them
      when: not kubelet.stat.exists
      block:
        - name: Install packages
          ansible.builtin.shell: apt-get -qq update && apt-get -qq install --no-install-recommends iptables conntrack
          environment: {DEBIAN_FRONTEND: noninteractive}

        - name: Download
          ansible.builtin.get_url: {url: "{{ lookup('env', item.url) }}", dest: "{{ item.to }}", mode: "0755"}
          loop:
            - {url: UNKIND_CONTAINERD_URL, to: /tmp/containerd.tgz}
            - {url: UNKIND_CRICTL_URL, to: /tmp/crictl.tgz}
            - {url: UNKIND_CNI_URL, to: /tmp/cni.tgz}
            - {url: UNKIND_RUNC_URL, to: /usr/local/sbin/runc}
            - {url: UNKIND_KUBEADM_URL, to: /usr/bin/kubeadm}
            - {url: UNKIND_KUBELET_URL, to: /usr/bin/kubelet}
            - {url: UNKIND_KUBECTL_URL, to: /usr/bin/kubectl}
          register: download
          until: download is succeeded
          retries: "{{ download_retries }}"
          delay: 1

        - name: Unpack
          ansible.builtin.shell: |
            set -e
            mkdir -p /opt/cni/bin /etc/cni/net.d /etc/containerd /etc/kubernetes/manifests
            tar -xf /tmp/containerd.tgz -C /usr/local
            tar -xf /tmp/crictl.tgz -C /usr/local/bin
            tar -xf /tmp/cni.tgz -C /opt/cni/bin
            rm /tmp/*.tgz
            kubeadm config images list --kubernetes-version {{ kubernetes_version }} | grep /pause:
          register: pause

        - name: Write their settings
          ansible.builtin.template: {src: "{{ item | basename }}.j2", dest: "{{ item }}", mode: "0644"}
          loop: [/etc/containerd/config.toml, /etc/systemd/system/containerd.service, "{{ kubelet_unit }}"]

        - name: Start the runtime
          ansible.builtin.systemd: {name: containerd, state: started, daemon_reload: true}

        - name: Have them start at boot
          ansible.builtin.command: systemctl enable containerd kubelet
