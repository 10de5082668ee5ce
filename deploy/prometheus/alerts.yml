# Alerts for Bricklayer. Scrape every peer of a pool under one job; the first
# alert expects its name to be "bricklayer".
groups:
  - name: bricklayer
    rules:
      # The best view that any peer has, so that one which is cut off from the
      # others does not call every volume unavailable.
      - record: bricklayer:volume_health
        expr: min by (job, volume) (bricklayer_volume_health)

      - alert: BricklayerDaemonDown
        expr: up{job="bricklayer"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that glusterd2 runs there, and that the scraper's credential is the one that `glustercli credential` prints.

      - alert: BricklayerQuorumLost
        expr: bricklayer_store_quorum == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no quorum of the store"
          description: Running bricks and mounts go on, but changes are refused. `glustercli status` names the missing voters.

      - alert: BricklayerVoterMissing
        expr: max by (job) (bricklayer_store_voters_healthy and bricklayer_store_quorum == 1) < max by (job) (bricklayer_store_voters_desired)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The store has fewer working voters than it should
          description: Bring the voter back, or add a peer to take its place. See `glustercli cluster status`.

      - alert: BricklayerPeerOffline
        expr: max by (job, peer) (bricklayer_peer_online and on (job, instance) bricklayer_store_quorum == 1) == 0
          unless on (job, peer) bricklayer_peer_maintenance == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Peer {{ $labels.peer }} is offline
          description: Its bricks catch up when it is back. `glustercli status` shows what is at risk meanwhile.

      - alert: BricklayerVolumeUnavailable
        expr: bricklayer:volume_health == 3
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Volume {{ $labels.volume }} has too few bricks to serve
          description: "`glustercli volume status {{ $labels.volume }}` gives the cause."

      - alert: BricklayerVolumeDegraded
        expr: bricklayer:volume_health == 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Volume {{ $labels.volume }} has fewer working copies than it should
          description: "`glustercli volume status {{ $labels.volume }}` gives the cause."

      - alert: BricklayerSplitBrain
        expr: max by (job, volume) (bricklayer_volume_split_brain_files) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Volume {{ $labels.volume }} has files in split-brain
          description: List them with `glustercli volume heal info {{ $labels.volume }} --split-brain-info`.

      - alert: BricklayerHealSlow
        expr: bricklayer:volume_health == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Volume {{ $labels.volume }} has been healing for an hour
          description: "`glustercli volume heal info {{ $labels.volume }}` shows what is left."

      - alert: BricklayerBrickCrashing
        expr: increase(bricklayer_brick_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The brick of {{ $labels.volume }} on {{ $labels.peer }} keeps ending
          description: "`glustercli volume status {{ $labels.volume }}` shows its last error."

      - alert: BricklayerBrickFailing
        expr: bricklayer_brick_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The brick of {{ $labels.volume }} on {{ $labels.peer }} shows an error
          description: "`glustercli volume status {{ $labels.volume }}` shows it."

      - alert: BricklayerBrickFilling
        expr: bricklayer_brick_used_bytes / bricklayer_brick_size_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The brick of {{ $labels.volume }} on {{ $labels.peer }} is over 90% full
          description: Delete files, or run `glustercli volume expand {{ $labels.volume }} --size SIZE`.

      - alert: BricklayerBrickInodesLow
        expr: bricklayer_brick_inodes_used / bricklayer_brick_inodes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The brick of {{ $labels.volume }} on {{ $labels.peer }} has used over 90% of its inodes
          description: Delete files, or run `glustercli volume expand {{ $labels.volume }} --size SIZE`.

      # A thin pool keeps the blocks of deleted files, so its data alone says little.
      - alert: BricklayerThinPoolFilling
        expr: (bricklayer_brick_thin_pool_data_ratio > 0.98 and bricklayer_brick_used_bytes / bricklayer_brick_size_bytes > 0.9)
          or bricklayer_brick_thin_pool_metadata_ratio > 0.9
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The thin pool of {{ $labels.volume }} on {{ $labels.peer }} is nearly full
          description: A full pool holds writes up. Run `glustercli volume expand {{ $labels.volume }} --size SIZE`.

      - alert: BricklayerDeviceFull
        expr: bricklayer_device_free_bytes / bricklayer_device_size_bytes < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} on {{ $labels.peer }} has under 10% left to claim
          description: Creates and repairs may find no room. Add a device with `glustercli device add`.

      - alert: BricklayerBackupOverdue
        expr: max by (job) (bricklayer_store_condition{condition="BackupReady"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store has no recent backup
          description: "`glustercli cluster status` gives the cause."

      - alert: BricklayerOperationsFailing
        expr: sum by (job, operation) (increase(bricklayer_operations_total{outcome="failed"}[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operation }} keeps failing"
          description: The daemons' logs give each cause, in the lines that say "request failed".

      - alert: BricklayerWebhookMissingEvents
        expr: sum by (job) (increase(bricklayer_webhook_events_total{outcome!="delivered"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook has missed events
          description: Try each with `glustercli events webhook-test URL`; `glustercli events list` shows what was missed.
