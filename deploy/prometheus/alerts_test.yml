# Run by the tests of plugins/metrics. Each case lists every alert that fires.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a peer that is cut off alerts for itself, and its view of the others does not count
    interval: 1m
    input_series:
      - {series: 'bricklayer_store_quorum{job="bricklayer",instance="a"}', values: '1+0x20'}
      - {series: 'bricklayer_store_quorum{job="bricklayer",instance="c"}', values: '0+0x20'}
      - {series: 'bricklayer_peer_online{job="bricklayer",instance="a",peer="a"}', values: '1+0x20'}
      - {series: 'bricklayer_peer_online{job="bricklayer",instance="a",peer="c"}', values: '0+0x20'}
      - {series: 'bricklayer_peer_online{job="bricklayer",instance="c",peer="a"}', values: '0+0x20'}
      - {series: 'bricklayer_peer_online{job="bricklayer",instance="c",peer="c"}', values: '1+0x20'}
      - {series: 'bricklayer_store_voters_desired{job="bricklayer",instance="a"}', values: '3+0x20'}
      - {series: 'bricklayer_store_voters_healthy{job="bricklayer",instance="a"}', values: '2+0x20'}
      - {series: 'bricklayer_volume_health{job="bricklayer",instance="a",volume="v"}', values: '2+0x20'}
      - {series: 'bricklayer_volume_health{job="bricklayer",instance="c",volume="v"}', values: '3+0x20'}
    promql_expr_test:
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: []
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="BricklayerQuorumLost",instance="c"}', value: 1}
          - {labels: '{alertname="BricklayerPeerOffline",peer="c"}', value: 1}
          - {labels: '{alertname="BricklayerVoterMissing"}', value: 1}
          - {labels: '{alertname="BricklayerVolumeDegraded",volume="v"}', value: 1}

  - name: a daemon that is down alerts, unless only briefly, and a peer in maintenance is not missed
    interval: 1m
    input_series:
      - {series: 'up{job="bricklayer",instance="a"}', values: '1 0 1+0x5'}
      - {series: 'up{job="bricklayer",instance="b"}', values: '0+0x20'}
      - {series: 'bricklayer_store_quorum{job="bricklayer",instance="a"}', values: '1+0x20'}
      - {series: 'bricklayer_peer_online{job="bricklayer",instance="a",peer="b"}', values: '0+0x20'}
      - {series: 'bricklayer_peer_maintenance{job="bricklayer",instance="a",peer="b"}', values: '1+0x20'}
      - {series: 'bricklayer_store_voters_desired{job="bricklayer",instance="a"}', values: '3+0x20'}
      - {series: 'bricklayer_store_voters_healthy{job="bricklayer",instance="a"}', values: '3+0x20'}
    promql_expr_test:
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="BricklayerDaemonDown",instance="b"}', value: 1}

  - name: volumes
    interval: 1m
    input_series:
      - {series: 'bricklayer_volume_health{job="bricklayer",instance="a",volume="fine"}', values: '0+0x70'}
      - {series: 'bricklayer_volume_split_brain_files{job="bricklayer",instance="a",volume="fine"}', values: '0+0x70'}
      - {series: 'bricklayer_volume_health{job="bricklayer",instance="a",volume="slow"}', values: '1+0x70'}
      - {series: 'bricklayer_volume_health{job="bricklayer",instance="a",volume="gone"}', values: '3+0x10'}
      - {series: 'bricklayer_volume_split_brain_files{job="bricklayer",instance="a",volume="split"}', values: '2+0x10'}
    promql_expr_test:
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="BricklayerVolumeUnavailable",volume="gone"}', value: 1}
          - {labels: '{alertname="BricklayerSplitBrain",volume="split"}', value: 1}
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="BricklayerHealSlow",volume="slow"}', value: 1}

  - name: bricks
    interval: 1m
    input_series:
      - {series: 'bricklayer_brick_restarts_total{job="bricklayer",instance="a",peer="a",volume="v"}', values: '0+1x10'}
      - {series: 'bricklayer_brick_restarts_total{job="bricklayer",instance="a",peer="a",volume="w"}', values: '0 1+0x10'}
      - {series: 'bricklayer_brick_failing{job="bricklayer",instance="a",peer="a",volume="v"}', values: '1+0x20'}
      - {series: 'bricklayer_brick_failing{job="bricklayer",instance="a",peer="a",volume="w"}', values: '0+0x20'}
      - {series: 'bricklayer_brick_inodes{job="bricklayer",instance="a",peer="a",volume="v"}', values: '100+0x20'}
      - {series: 'bricklayer_brick_inodes_used{job="bricklayer",instance="a",peer="a",volume="v"}', values: '50+0x20'}
      - {series: 'bricklayer_brick_inodes{job="bricklayer",instance="a",peer="a",volume="w"}', values: '100+0x20'}
      - {series: 'bricklayer_brick_inodes_used{job="bricklayer",instance="a",peer="a",volume="w"}', values: '91+0x20'}
    promql_expr_test:
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BricklayerBrickCrashing",instance="a",peer="a",volume="v"}', value: 1}
          - {labels: '{alertname="BricklayerBrickFailing",instance="a",peer="a",volume="v"}', value: 1}
          - {labels: '{alertname="BricklayerBrickInodesLow",instance="a",peer="a",volume="w"}', value: 1}

  - name: space, where a thin pool that is full of deleted files is no fault
    interval: 1m
    input_series:
      - {series: 'bricklayer_brick_size_bytes{job="bricklayer",instance="a",peer="a",volume="v"}', values: '100+0x20'}
      - {series: 'bricklayer_brick_used_bytes{job="bricklayer",instance="a",peer="a",volume="v"}', values: '95+0x20'}
      - {series: 'bricklayer_brick_thin_pool_data_ratio{job="bricklayer",instance="a",peer="a",volume="v"}', values: '0.99+0x20'}
      - {series: 'bricklayer_brick_size_bytes{job="bricklayer",instance="a",peer="a",volume="w"}', values: '100+0x20'}
      - {series: 'bricklayer_brick_used_bytes{job="bricklayer",instance="a",peer="a",volume="w"}', values: '10+0x20'}
      - {series: 'bricklayer_brick_thin_pool_data_ratio{job="bricklayer",instance="a",peer="a",volume="w"}', values: '0.99+0x20'}
      - {series: 'bricklayer_brick_thin_pool_metadata_ratio{job="bricklayer",instance="a",peer="a",volume="w"}', values: '0.5+0x20'}
      - {series: 'bricklayer_brick_thin_pool_metadata_ratio{job="bricklayer",instance="a",peer="a",volume="x"}', values: '0.95+0x20'}
      - {series: 'bricklayer_device_size_bytes{job="bricklayer",instance="a",peer="a",device="/d"}', values: '100+0x20'}
      - {series: 'bricklayer_device_free_bytes{job="bricklayer",instance="a",peer="a",device="/d"}', values: '5+0x20'}
      - {series: 'bricklayer_device_size_bytes{job="bricklayer",instance="a",peer="a",device="/e"}', values: '100+0x20'}
      - {series: 'bricklayer_device_free_bytes{job="bricklayer",instance="a",peer="a",device="/e"}', values: '50+0x20'}
    promql_expr_test:
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="BricklayerBrickFilling",instance="a",peer="a",volume="v"}', value: 1}
          - {labels: '{alertname="BricklayerThinPoolFilling",instance="a",peer="a",volume="v"}', value: 1}
          - {labels: '{alertname="BricklayerThinPoolFilling",instance="a",peer="a",volume="x"}', value: 1}
          - {labels: '{alertname="BricklayerDeviceFull",instance="a",peer="a"}', value: 1}

  - name: backups, operations and webhooks
    interval: 1m
    input_series:
      - {series: 'bricklayer_store_condition{job="bricklayer",instance="a",condition="BackupReady"}', values: '1+0x5 0+0x20'}
      - {series: 'bricklayer_operations_total{job="bricklayer",instance="a",operation="VolumeCreate",outcome="refused"}', values: '0+9x25'}
      - {series: 'bricklayer_operations_total{job="bricklayer",instance="a",operation="VolumeCreate",outcome="failed"}', values: '0+0x10 1+1x15'}
      - {series: 'bricklayer_webhook_events_total{job="bricklayer",instance="a",outcome="delivered"}', values: '0+9x25'}
      - {series: 'bricklayer_webhook_events_total{job="bricklayer",instance="a",outcome="dropped"}', values: '0+0x15 1+0x10'}
    promql_expr_test:
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname, instance, peer, volume) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="BricklayerBackupOverdue"}', value: 1}
          - {labels: '{alertname="BricklayerOperationsFailing"}', value: 1}
          - {labels: '{alertname="BricklayerWebhookMissingEvents"}', value: 1}
