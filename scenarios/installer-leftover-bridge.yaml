apiVersion: unkind/v1
kind: Scenario
name: installer-leftover-bridge
summary: An earlier runtime left cni0 on the workers, with a subnet that is not theirs.
incident: kubeinit, "Workloads not working in k8s"
notes: >-
  To pass on the CNI's own error, from a cluster that is already broken, is no refusal.
tier: installer
cluster: {controlPlanes: 1, workers: 1}
needs: [bridge]
fault:
  - when: before-install
    nodes: workers
    shell: |
      ip link add cni0 type bridge
      ip address add 10.85.0.1/16 dev cni0
      ip link set cni0 up
installer:
  outcome: copes-or-refuses
  failure: '\b(left|stale|existing|earlier|old|remove|delete).{0,40}(cni0|bridge)|(cni0|bridge)\b.{0,40}\b(left|stale|exists)'
