# A plain kubeadm install. A second run changes nothing.
# Its flaw: it takes for granted that the machines are clean.
- name: Install Kubernetes
  hosts: k8s_cluster
  gather_facts: false
  any_errors_fatal: true
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  tasks:
    - name: See which machines have joined
      ansible.builtin.stat:
        path: /etc/kubernetes/kubelet.conf
      register: joined

    # kubeadm's preflight is skipped throughout: in a lab it would judge the host's kernel.
    - name: Start the cluster
      when: inventory_hostname == first_control_plane and not joined.stat.exists
      block:
        - name: Write kubeadm's configuration
          ansible.builtin.template:
            src: kubeadm.yaml.j2
            dest: /etc/kubeadm.yaml
            mode: "0600"

        - name: Run kubeadm init
          ansible.builtin.command: >-
            kubeadm init --config /etc/kubeadm.yaml --skip-token-print
            --skip-phases preflight,show-join-command,addon/coredns

    - name: Apply the pod network and DNS
      when: inventory_hostname == first_control_plane
      ansible.builtin.command:
        cmd: kubectl apply --server-side --filename -
        stdin: |
          {{ lookup('file', cni_manifest) | replace('--kube-subnet-mgr', flannel_args) | replace('"Type": "vxlan"', '"Type": "' ~ flannel_backend ~ '"') }}
          ---
          {{ lookup('file', dns_manifest) }}

    - name: Make a join command, and a key for the control plane's certificates
      when:
        - inventory_hostname == first_control_plane
        - ansible_play_hosts | map('extract', hostvars) | rejectattr('joined.stat.exists') | list | length > 0
      ansible.builtin.shell: |
        set -e
        kubeadm token create --ttl 15m --print-join-command
        kubeadm init phase upload-certs --upload-certs --config /etc/kubeadm.yaml
      register: invitation
      no_log: true

    # The secrets go in the environment, so that a failure does not print them.
    - name: Join the other machines
      when: inventory_hostname != first_control_plane and not joined.stat.exists
      environment:
        JOIN: "{{ hostvars[first_control_plane].invitation.stdout_lines | default(['']) | first }}"
        CERTIFICATE_KEY: "{{ hostvars[first_control_plane].invitation.stdout_lines | default(['']) | last }}"
      block:
        - name: Join the control planes, one at a time
          when: inventory_hostname in groups.kube_control_plane
          throttle: 1
          ansible.builtin.shell: >-
            $JOIN --skip-phases preflight
            --control-plane --certificate-key "$CERTIFICATE_KEY" --apiserver-advertise-address {{ ip | quote }}

        - name: Join the workers
          tags: join
          when: inventory_hostname not in groups.kube_control_plane
          ansible.builtin.shell: $JOIN --skip-phases preflight

- name: Check the cluster
  hosts: kube_control_plane[0]
  gather_facts: false
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  tasks:
    - name: Let workloads onto the control planes of a cluster with no workers
      tags: untaint
      when: groups.kube_node | length == 0
      ansible.builtin.command: kubectl taint nodes --all node-role.kubernetes.io/control-plane-
      register: untaint
      changed_when: untaint.rc == 0
      failed_when: untaint.rc != 0 and 'not found' not in untaint.stderr

    - name: Wait for the nodes and for DNS
      ansible.builtin.shell: |
        set -e
        kubectl wait nodes --all --for condition=Ready --timeout {{ patience }}s
        kubectl wait deployments --all --namespace kube-system --for condition=Available --timeout {{ dns_patience }}s
      changed_when: false

    - name: Run a pod on every node
      ansible.builtin.shell: |
        set -e
        trap 'kubectl delete pods --selector app=install-check --now >/dev/null' EXIT
        for node in {{ groups.k8s_cluster | map('quote') | join(' ') }}; do
          kubectl run "check-$node" --labels app=install-check --restart Never \
            --image {{ sample_image | quote }} --image-pull-policy IfNotPresent \
            --overrides '{"apiVersion": "v1", "spec": {"nodeName": "'"$node"'"} }' --command -- sh -c true >/dev/null
        done
        kubectl wait pods --selector app=install-check --for 'jsonpath={.status.phase}=Succeeded' --timeout 30s >/dev/null 2>&1 && exit
        echo "a pod did not run within 30s:"
        kubectl get events --field-selector type=Warning,involvedObject.kind=Pod --sort-by .lastTimestamp \
          --no-headers --output custom-columns=POD:.involvedObject.name,MESSAGE:.message | tail -n 2
        exit 1
      changed_when: false
