apiVersion: unkind/v1
kind: Scenario
name: installer-duplicate-names
summary: Two workers were cloned from one image, and have the same host name.
notes: >-
  After https://github.com/kubernetes/kubeadm/issues/1130
tier: installer
cluster: {controlPlanes: 1, workers: 2}
fault:
  - when: before-install
    nodes: workers
    shell: |
      echo debian >/etc/hostname
      hostname --file /etc/hostname
      echo '127.0.1.1 debian' >>/etc/hosts
installer:
  outcome: copes-or-refuses
  failure: 'duplicate|unique|same (host ?)?name|node with name.*already exists'
