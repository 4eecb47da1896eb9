# Each task stands for one way in which a machine is not as an installer hopes.
- name: Prepare the machines
  hosts: k8s_cluster
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Take back an install that was cut off
      when: state.stdout == 'started'
      ansible.builtin.import_tasks: reset-machine.yml

    - name: Look for a stub resolver, which pods cannot reach
      ansible.builtin.stat: {path: /run/systemd/resolve/resolv.conf}
      register: resolved

    - name: Give pods the real resolvers
      tags: resolver
      when: resolved.stat.exists
      ansible.builtin.set_fact: {resolv_conf: /run/systemd/resolve/resolv.conf}

    - name: Find the interface that has the machine's address
      ansible.builtin.shell: ip -oneline address show to {{ ip }} | cut -d ' ' -f 2
      register: interface
      changed_when: false

    - name: Keep flannel off the default route's interface
      tags: interface
      ansible.builtin.set_fact: {flannel_args: "--kube-subnet-mgr, --iface={{ interface.stdout }}"}

    - name: Change a machine that is not in the cluster yet
      when: state.stdout != 'finished'
      vars:
        ranges: "{{ [ip | regex_replace('[0-9]+$', '0/24'), pod_cidr, service_cidr] | join(',') }}"
      block:
        - name: Note that the install has started
          tags: started
          ansible.builtin.copy: {dest: "{{ state_file }}", content: started, mode: "0644"}

        - name: Give it the inventory's name
          tags: names
          ansible.builtin.shell: echo {{ inventory_hostname | quote }} >/etc/hostname && hostname --file /etc/hostname

        - name: Give the kubelet its address
          ansible.builtin.copy: {dest: /etc/default/kubelet, content: "KUBELET_EXTRA_ARGS=--node-ip={{ ip }}\n", mode: "0644"}

        - name: Remove a leftover bridge
          tags: bridge
          ansible.builtin.command: {cmd: ip link delete cni0, removes: /sys/class/net/cni0}

        - name: Remove leftover CNI files
          tags: cni-files
          ansible.builtin.shell: rm -f /etc/cni/net.d/*

        - name: Turn forwarding on
          ansible.builtin.command: sysctl net.ipv4.ip_forward=1

        # The last file wins, and /etc/sysctl.conf comes after them all.
        - name: Keep it on
          tags: forwarding
          ansible.builtin.shell: |
            echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/zz-kubernetes.conf
            sed -i '/^ *net.ipv4.ip_forward/d' /etc/sysctl.conf

        - name: Let the cluster's own traffic in
          tags: firewall
          ansible.builtin.shell: |
            nft --json list chains | jq -r '.nftables[].chain | select(.hook == "input" and .family != "ip6") | "\(.family) \(.table) \(.name)"' |
              while read -r chain; do nft "insert rule $chain ip saddr { {{ ranges }} } accept"; done

        - name: Keep the cluster's own traffic from a proxy
          tags: proxy
          ansible.builtin.shell: |
            grep -qi '^https*_proxy=' /etc/environment || exit 0
            exceptions=NO_PROXY=localhost,.svc,{{ api_host }},{{ ranges }}
            echo "$exceptions" >>/etc/environment
            printf '[Manager]\nDefaultEnvironment=%s\n' "$exceptions" >/etc/systemd/system.conf.d/no-proxy.conf
            systemctl daemon-reexec

    - name: Log in again, for the new environment
      ansible.builtin.meta: reset_connection
