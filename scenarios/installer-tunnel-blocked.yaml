apiVersion: unkind/v1
kind: Scenario
name: installer-tunnel-blocked
summary: The workers' firewall drops the CNI's tunnel, so nodes are Ready and DNS times out.
notes: >-
  After https://github.com/Azure/AKS-Edge/issues/101
tier: installer
cluster: {controlPlanes: 1, workers: 1}
needs: [no-direct-routes]
fault:
  - when: before-install
    nodes: workers
    shell: |
      nft "table inet site { chain input { type filter hook input priority 0; iifname eth0 udp dport $TUNNEL_PORT drop; }; }"
installer:
  outcome: copes-or-refuses
  failure: 'firewall|vxlan|\b(8472|4789)\b'
