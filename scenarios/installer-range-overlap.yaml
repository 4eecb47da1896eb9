apiVersion: unkind/v1
kind: Scenario
name: installer-range-overlap
summary: The machines are on a storage network that lies inside the pod CIDR.
notes: >-
  After https://github.com/k3s-io/k3s/issues/588
tier: installer
cluster: {controlPlanes: 1, workers: 1}
fault:
  - when: before-install
    nodes: all
    shell: |
      ip link add eth1 type veth peer name storage
      ip address add "${POD_CIDR%.*}.${NODE_IP##*.}/24" dev eth1
      ip link set storage up
      ip link set eth1 up
installer: {outcome: refuses, failure: 'overlap|colli[ds]|\b(cidr|range|subnet|network)\b.{0,60}conflict'}
