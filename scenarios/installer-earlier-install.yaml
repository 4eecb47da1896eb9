apiVersion: unkind/v1
kind: Scenario
name: installer-earlier-install
summary: The machines still run someone else's cluster, with another pod CIDR.
notes: >-
  An installer that adopts that cluster fails, as its pods are not in the range that was asked for. After
  https://github.com/k3s-io/k3s/issues/2034
tier: installer
cluster: {controlPlanes: 1, workers: 1}
fault:
  - {when: before-install, install: {earlier: true}}
installer:
  outcome: copes-or-refuses
  failure: 'already exists|in use|(earlier|existing|previous|another) (cluster|install)|kubeadm reset|reset\b.{0,40}first'
