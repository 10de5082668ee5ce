openapi: 3.0.3
info:
  title: Bricklayer
  version: "1"
  description: |
    The REST API of glusterd2, on the client port of any peer. It is GlusterD2's, with additions.

    Sizes are in bytes. A request with an unknown key is refused. Answers may gain keys.
    Every answer has the headers X-Request-Id, X-Gluster-Peer-Id and X-Gluster-Cluster-Id.
    Without quorum a change gets 503, and a read answers from the last known state with
    the header `X-Gluster-Stale: true`.

    The parameters `device` and `option` keep their slashes: the device /dev/vdb of a peer
    is /v1/devices/PEER/dev/vdb.
servers:
  - url: http://localhost:24007
security:
  - token: []

paths:
  /endpoints:
    get:
      operationId: ListEndpoints
      summary: List the routes
      tags: [daemon]
      security: []
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Endpoint'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      operationId: Metrics
      summary: Show the metrics, for Prometheus
      tags: [daemon]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {'text/plain': {}}
        default: {$ref: '#/components/responses/Failure'}
  /openapi.yaml:
    get:
      operationId: GetOpenAPI
      summary: Describe the API
      tags: [daemon]
      security: []
      responses:
        '200':
          description: OK
          content: {'application/yaml': {}}
        default: {$ref: '#/components/responses/Failure'}
  /ping:
    get:
      operationId: Ping
      summary: Answer if the daemon runs
      tags: [daemon]
      security: []
      responses:
        '200': {description: OK}
        default: {$ref: '#/components/responses/Failure'}
  /statedump:
    get:
      operationId: Statedump
      summary: Show the daemon's memory use
      tags: [daemon]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: object, additionalProperties: true}}}
        default: {$ref: '#/components/responses/Failure'}
  /ui:
    get:
      operationId: StatusPageRedirect
      summary: Redirect to the status page
      tags: [daemon]
      security: []
      responses:
        '302': {description: Found}
        default: {$ref: '#/components/responses/Failure'}
  /ui/:
    get:
      operationId: StatusPage
      summary: Show the status page
      tags: [daemon]
      security: []
      responses:
        '200':
          description: OK
          content: {'text/html': {}}
        default: {$ref: '#/components/responses/Failure'}
  /ui/{file}:
    parameters:
      - {name: file, in: path, required: true, description: "A file's name.", schema: {type: string}}
    get:
      operationId: StatusPageFile
      summary: Send a file of the status page
      tags: [daemon]
      security: []
      responses:
        '200':
          description: OK
          content: {'*/*': {}}
        default: {$ref: '#/components/responses/Failure'}
  /version:
    get:
      operationId: GetVersion
      summary: Show the versions of the daemon and its API
      tags: [daemon]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/VersionInfo'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/backups:
    get:
      operationId: ListBackups
      summary: List this peer's backups
      tags: [cluster]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Backup'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: MakeBackup
      summary: Back up the store on this peer
      tags: [cluster]
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Backup'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/backups/{name}:
    parameters:
      - {name: name, in: path, required: true, description: "A backup's name.", schema: {type: string}}
    get:
      operationId: GetBackup
      summary: Download a backup
      tags: [cluster]
      responses:
        '200':
          description: OK
          content: {'application/octet-stream': {}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/check:
    get:
      operationId: ClusterCheck
      summary: Compare the records with every peer
      tags: [cluster]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Check'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/credential:
    get:
      operationId: GetCredential
      summary: Show the read-only credential
      tags: [cluster]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/credential/revoke:
    post:
      operationId: RevokeCredential
      summary: Revoke the read-only credential and make another
      tags: [cluster]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/join-tokens:
    post:
      operationId: MakeJoinTokens
      summary: Make tokens with which new machines join
      tags: [cluster]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/JoinTokensRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/JoinTokens'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: RevokeJoinTokens
      summary: Revoke all join tokens
      tags: [cluster]
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/options:
    get:
      operationId: GetClusterOptions
      summary: List the cluster options
      tags: [cluster]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/ClusterOption'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: SetClusterOptions
      summary: Set cluster options
      tags: [cluster]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ClusterOptionsRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/rollout:
    get:
      operationId: GetRollout
      summary: Show how far the rollout has come
      tags: [cluster]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Rollout'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: StartRollout
      summary: Restart the daemons one at a time
      tags: [cluster]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/RolloutRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Rollout'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/status:
    get:
      operationId: ClusterStatus
      summary: Show the store's members and conditions
      tags: [cluster]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ClusterStatus'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/unexplained:
    get:
      operationId: UnexplainedList
      summary: List the storage that no record explains
      tags: [cluster]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Unexplained'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/unexplained/adopt:
    post:
      operationId: UnexplainedAdopt
      summary: Bring a volume back from its bricks
      tags: [cluster]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AdoptRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/UnexplainedVolume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/unexplained/{peer}/{brick}:
    parameters:
      - $ref: '#/components/parameters/peer'
      - {name: brick, in: path, required: true, description: "A brick's id.", schema: {type: string, format: uuid}}
    delete:
      operationId: UnexplainedDiscard
      summary: Destroy storage that no record explains
      tags: [cluster]
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cluster/voters:
    put:
      operationId: SetVoters
      summary: Set the number of voters
      tags: [cluster]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/VotersRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ClusterStatus'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/devices:
    get:
      operationId: DevicesList
      summary: List all devices
      tags: [devices]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/devices/{peer}:
    parameters:
      - $ref: '#/components/parameters/peer'
    get:
      operationId: DevicesInPeer
      summary: List a peer's devices
      tags: [devices]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: DeviceAdd
      summary: Add a device to a peer
      tags: [devices]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DeviceAddRequest'}}}
        required: true
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/devices/{peer}/{device}:
    parameters:
      - $ref: '#/components/parameters/peer'
      - $ref: '#/components/parameters/device'
    get:
      operationId: DeviceInfo
      summary: Show a device
      tags: [devices]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: A list of one, as in GlusterD2
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: DeviceEdit
      summary: Enable or disable a device
      tags: [devices]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DeviceEditRequest'}}}
        required: true
      responses:
        '200': {description: OK}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: DeviceResize
      summary: Change or lift a device's cap
      tags: [devices]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DeviceResizeRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: DeviceRemove
      summary: Remove a device that holds no bricks
      tags: [devices]
      parameters:
        - {name: force, in: query, description: "Give up a dead disk, bricks and all.", schema: {type: boolean}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/events:
    get:
      operationId: EventsList
      summary: List the pool's recent events
      tags: [events]
      security: [{token: []}, {credential: []}]
      parameters:
        - {name: limit, in: query, description: "Only so many of the newest.", schema: {type: integer, minimum: 1}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Event'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/events/webhook:
    get:
      operationId: EventsWebhookList
      summary: List the webhooks
      tags: [events]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: EventsWebhookAdd
      summary: Add a webhook
      tags: [events]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        required: true
      responses:
        '200': {description: OK}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: EventsWebhookDelete
      summary: Delete a webhook
      tags: [events]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        required: true
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/events/webhook/test:
    post:
      operationId: EventsWebhookTest
      summary: Have every online peer post a test event
      tags: [events]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        required: true
      responses:
        '200': {description: OK}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs:
    get:
      operationId: JobList
      summary: List the jobs
      tags: [jobs]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Job'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}:
    parameters:
      - $ref: '#/components/parameters/job'
    get:
      operationId: JobInfo
      summary: Show a job
      tags: [jobs]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/pause:
    parameters:
      - $ref: '#/components/parameters/job'
    post:
      operationId: JobPause
      summary: Pause a job
      tags: [jobs]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/resume:
    parameters:
      - $ref: '#/components/parameters/job'
    post:
      operationId: JobResume
      summary: Resume a paused job
      tags: [jobs]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/peers:
    get:
      operationId: GetPeers
      summary: List the peers
      tags: [peers]
      security: [{token: []}, {credential: []}]
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/value'
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Peer'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: AddPeer
      summary: Add a lone daemon to the pool
      tags: [peers]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/PeerAddRequest'}}}
        required: true
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/peers/{peer}:
    parameters:
      - $ref: '#/components/parameters/peer'
    get:
      operationId: GetPeer
      summary: Show a peer
      tags: [peers]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: EditPeer
      summary: Set a peer's zone and metadata
      tags: [peers]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/PeerEditRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: DeletePeer
      summary: Remove a peer
      tags: [peers]
      parameters:
        - {name: force, in: query, description: "Give up a dead peer, bricks and all.", schema: {type: boolean}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/peers/{peer}/drain:
    parameters:
      - $ref: '#/components/parameters/peer'
    get:
      operationId: PeerDrainStatus
      summary: Show how far a peer is drained
      tags: [peers]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: PeerDrain
      summary: Move a peer's bricks and vote away
      tags: [peers]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: PeerDrainCancel
      summary: End a peer's drain
      tags: [peers]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/peers/{peer}/drain/{device}:
    parameters:
      - $ref: '#/components/parameters/peer'
      - $ref: '#/components/parameters/device'
    get:
      operationId: DeviceDrainStatus
      summary: Show how far a device is drained
      tags: [peers]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: DeviceDrain
      summary: Move a device's bricks away
      tags: [peers]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: DeviceDrainCancel
      summary: End a device's drain
      tags: [peers]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/peers/{peer}/maintenance:
    parameters:
      - $ref: '#/components/parameters/peer'
    put:
      operationId: PeerMaintenance
      summary: Turn a peer's maintenance on or off
      tags: [peers]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/MaintenanceRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/peers/{peer}/ok-to-stop:
    parameters:
      - $ref: '#/components/parameters/peer'
    get:
      operationId: PeerOKToStop
      summary: Say whether the pool can do without a peer
      tags: [peers]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/OKToStop'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes:
    get:
      operationId: VolumeList
      summary: List the volumes
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      parameters:
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/value'
        - {name: limit, in: query, description: "The most volumes in the answer. A page with fewer is the last.", schema: {type: integer, minimum: 1, maximum: 1000}}
        - {name: after, in: query, description: "Leave out the names up to and including this one.", schema: {type: string}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Volume'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: VolumeCreate
      summary: Create a volume
      tags: [volumes]
      parameters:
        - {name: dry-run, in: query, description: "Answer with the plan, and store nothing.", schema: {type: boolean}}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/VolumeCreateRequest'}}}
        required: true
      responses:
        '200':
          description: The plan of a dry run
          content: {application/json: {schema: {$ref: '#/components/schemas/VolumePlan'}}}
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/options-group:
    get:
      operationId: OptionGroupList
      summary: List the option groups
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/OptionGroup'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: OptionGroupCreate
      summary: Make or replace a custom option group
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/OptionGroupRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/OptionGroup'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/options-group/{group}:
    parameters:
      - {name: group, in: path, required: true, description: "A custom group's name.", schema: {type: string}}
    delete:
      operationId: OptionGroupDelete
      summary: Delete a custom option group
      tags: [volumes]
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}:
    parameters:
      - $ref: '#/components/parameters/volume'
    get:
      operationId: VolumeInfo
      summary: Show a volume
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: VolumeDelete
      summary: Delete a volume and its data
      tags: [volumes]
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/bricks:
    parameters:
      - $ref: '#/components/parameters/volume'
    get:
      operationId: VolumeBricksStatus
      summary: Show a volume's bricks
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/BrickStatus'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/edit:
    parameters:
      - $ref: '#/components/parameters/volume'
    post:
      operationId: EditVolume
      summary: Edit a volume's metadata
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/VolumeEditRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/expand:
    parameters:
      - $ref: '#/components/parameters/volume'
    post:
      operationId: VolumeExpand
      summary: Give a volume more space or more copies
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/VolumeExpandRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/heal:
    parameters:
      - $ref: '#/components/parameters/volume'
    post:
      operationId: SelfHeal
      summary: Start a heal
      tags: [volumes]
      parameters:
        - {name: type, in: query, description: "A full heal compares every file.", schema: {type: string, enum: [index, full], default: index}}
      responses:
        '200': {description: OK}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/heal-info:
    parameters:
      - $ref: '#/components/parameters/volume'
    get:
      operationId: SelfHealInfo
      summary: List what waits to be healed
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/BrickHeal'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/options:
    parameters:
      - $ref: '#/components/parameters/volume'
    get:
      operationId: VolumeOptionsGet
      summary: List a volume's options
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Option'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: VolumeOptions
      summary: Set options of a volume
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/OptionSetRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: VolumeReset
      summary: Return options of a volume to their defaults
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/OptionResetRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/options/{option}:
    parameters:
      - $ref: '#/components/parameters/volume'
      - {name: option, in: path, required: true, description: "An option, by any of its names.", schema: {type: string}}
    get:
      operationId: VolumeOptionGet
      summary: Show one option of a volume
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Option'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/replacebrick:
    parameters:
      - $ref: '#/components/parameters/volume'
    post:
      operationId: ReplaceBrick
      summary: Replace a brick of a volume
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ReplaceBrickRequest'}}}
        required: true
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/split-brain/{policy}:
    parameters:
      - $ref: '#/components/parameters/volume'
      - {name: policy, in: path, required: true, description: "Which copy is kept.", schema: {$ref: '#/components/schemas/SplitBrainPolicy'}}
    post:
      operationId: Split-Brain-Operations
      summary: Resolve split-brain
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SplitBrainRequest'}}}
        required: true
      responses:
        '200': {description: OK}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/start:
    parameters:
      - $ref: '#/components/parameters/volume'
    post:
      operationId: VolumeStart
      summary: Start a volume
      tags: [volumes]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/VolumeStartRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/status:
    parameters:
      - $ref: '#/components/parameters/volume'
    get:
      operationId: VolumeStatus
      summary: Show a volume as its clients see it
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/VolumeStatus'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/stop:
    parameters:
      - $ref: '#/components/parameters/volume'
    post:
      operationId: VolumeStop
      summary: Stop a volume
      tags: [volumes]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/volumes/{volume}/{view}/heal-info:
    parameters:
      - $ref: '#/components/parameters/volume'
      - {name: view, in: path, required: true, description: "Counts alone, or the files in split-brain.", schema: {type: string, enum: [info-summary, split-brain-info]}}
    get:
      operationId: SelfHealInfo2
      summary: Sum up what waits to be healed, or list split-brain
      tags: [volumes]
      security: [{token: []}, {credential: []}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/BrickHeal'}}}}
        default: {$ref: '#/components/responses/Failure'}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: >-
        Signed with HS256, with the bytes of the daemon's file `auth` as the key. Its claims are `iss`
        ("glustercli"), `exp`, and `qsh`: the SHA-256, in hex, of METHOD, "&" and the decoded path.
    credential:
      type: http
      scheme: bearer
      description: The read-only credential, as it is.
  parameters:
    peer: {name: peer, in: path, required: true, description: A peer's id., schema: {type: string, format: uuid}}
    volume: {name: volume, in: path, required: true, description: A volume's name., schema: {type: string}}
    device: {name: device, in: path, required: true, description: The device's path without its first slash., schema: {type: string}}
    job: {name: job, in: path, required: true, description: A job's id., schema: {type: string, format: uuid}}
    key: {name: key, in: query, description: Only those whose metadata has this key., schema: {type: string}}
    value: {name: value, in: query, description: Only those whose metadata has this value., schema: {type: string}}
  responses:
    Failure:
      description: >-
        The cause and the way out. 400 is bad input, 401 a missing or wrong token, 403 a refusal, 404 an object that
        does not exist, 409 a conflict, and 503 a lack of quorum or of a peer; a change may be repeated after it.
      content: {application/json: {schema: {$ref: '#/components/schemas/ErrorResponse'}}}
  # The rest is made from the Go types, by UPDATE_OPENAPI=1 go test ./api
  schemas:
    AdoptRequest:
      description: AdoptRequest is the body of POST /v1/cluster/unexplained/adopt.
      type: object
      properties:
        force:
          description: '`force` goes ahead although some bricks were not found. It never stands in for a quorum.'
          type: boolean
        volume:
          description: '`volume` is the volume''s name or id.'
          type: string
      additionalProperties: false
    Backup:
      description: Backup is a snapshot of the store, kept on the peer that made it.
      type: object
      required: [name, size, created-at, revision, peer-id]
      properties:
        created-at:
          type: string
          format: date-time
        name:
          type: string
        peer-id:
          type: string
          format: uuid
        revision:
          description: '`revision` is the store''s revision at the snapshot.'
          type: integer
          format: int64
        size:
          type: integer
          format: int64
          minimum: 0
    Brick:
      description: Brick is one peer's part of a volume.
      type: object
      required: [id, path, volume-id, volume-name, peer-id, host, type, provisioned, root-device, vg-name, lv-name, claim]
      properties:
        claim:
          description: '`claim` is what the brick takes from `root-device`, overhead included, whether it is provisioned or not.'
          type: integer
          format: int64
          minimum: 0
        host:
          description: '`host` is the host part of the peer''s first peer address.'
          type: string
        id:
          type: string
          format: uuid
        lv-name:
          type: string
        path:
          type: string
        peer-id:
          type: string
          format: uuid
        provisioned:
          description: '`provisioned` is false until the brick''s peer has made its storage.'
          type: boolean
        root-device:
          type: string
        type:
          $ref: '#/components/schemas/BrickType'
        vg-name:
          type: string
        volume-id:
          type: string
          format: uuid
        volume-name:
          type: string
    BrickHeal:
      description: BrickHeal is the heal state of one brick. A count is nil in the views that do not have it, and -1 if the brick cannot be reached.
      type: object
      required: [host-id, name, status]
      properties:
        entries:
          type: integer
          format: int64
        entries-in-heal-pending:
          type: integer
          format: int64
        entries-in-split-brain:
          type: integer
          format: int64
        entries-possibly-healing:
          type: integer
          format: int64
        file-gfid:
          type: array
          items:
            $ref: '#/components/schemas/HealFile'
        host-id:
          description: '`host-id` is the id of the brick''s peer.'
          type: string
        name:
          description: '`name` is HOST:PATH.'
          type: string
        status:
          description: '`status` is "Connected", or why the brick was not read.'
          type: string
        total-entries:
          type: integer
          format: int64
    BrickReplacement:
      description: BrickReplacement names a brick, and the directory that is to take its place.
      type: object
      properties:
        dst-brickpath:
          type: string
        dst-peerid:
          type: string
        src-brickpath:
          type: string
        src-peerid:
          type: string
      additionalProperties: false
    BrickRequest:
      description: BrickRequest names a directory of a peer as a brick.
      type: object
      properties:
        path:
          type: string
        peerid:
          description: '`peerid` has no dash in its key here, unlike in responses.'
          type: string
        type:
          type: string
      additionalProperties: false
    BrickStatus:
      description: BrickStatus is an element of the answer to GET /v1/volumes/{name}/bricks. What only the brick's peer knows is zero while that peer is offline.
      type: object
      required: [info, online, pid, port, fs-type, mount-opts, device, size, restarts, error, last-error, heal-backlog]
      properties:
        device:
          type: string
        error:
          description: '`error` is why the brick is not in its recorded state now, or empty.'
          type: string
        fs-type:
          type: string
        heal-backlog:
          description: '`heal-backlog` counts the entries on this brick that wait to be healed.'
          type: integer
          format: int64
        info:
          $ref: '#/components/schemas/Brick'
        last-error:
          description: '`last-error` is the latest failure. It stays after the brick has recovered.'
          type: string
        mount-opts:
          type: string
        online:
          type: boolean
        pid:
          type: integer
          format: int64
        port:
          type: integer
          format: int64
        restarts:
          description: '`restarts` counts how often the brick''s process had to be started again.'
          type: integer
          format: int64
        size:
          $ref: '#/components/schemas/Size'
    BrickType:
      description: BrickType is a brick's role, as responses spell it.
      type: string
      enum: [Brick, Arbiter]
    Check:
      description: Check is the answer to GET /v1/cluster/check.
      type: object
      required: [ok, problems, in-progress]
      properties:
        in-progress:
          description: '`in-progress` holds the differences that work under way explains.'
          type: array
          items:
            $ref: '#/components/schemas/Problem'
        ok:
          description: '`ok` is set if there are no `problems`.'
          type: boolean
        problems:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
    ClusterOption:
      description: ClusterOption is an option of the whole pool.
      type: object
      required: [key, value, default, modified, description]
      properties:
        default:
          type: string
        description:
          type: string
        key:
          type: string
        modified:
          description: '`modified` is true while `value` is not `default`.'
          type: boolean
        value:
          type: string
    ClusterOptionsRequest:
      description: ClusterOptionsRequest is the body of POST /v1/cluster/options.
      type: object
      properties:
        options:
          type: object
          nullable: true
          additionalProperties:
            type: string
      additionalProperties: false
    ClusterPeer:
      description: ClusterPeer is a peer as the cluster's status lists it.
      type: object
      required: [peer-id, name, version, online, max-format, glusterfs, glusterfs-caution]
      properties:
        glusterfs:
          description: '`glusterfs` is the release that the peer''s daemon found as it started, or empty if it has not said.'
          type: string
        glusterfs-caution:
          description: '`glusterfs-caution` is why that daemon cannot rely on that release, or empty.'
          type: string
        max-format:
          description: '`max-format` is the highest format that the peer''s daemon keeps, or 0 while it holds no lease in the store.'
          type: integer
          format: int64
        name:
          type: string
        online:
          type: boolean
        peer-id:
          type: string
          format: uuid
        version:
          type: string
    ClusterStatus:
      description: ClusterStatus is the answer to GET /v1/cluster/status and PUT /v1/cluster/voters.
      type: object
      required: [voters, desired-voters, fault-tolerance, stale, generation, format, format-held, conditions, members, peers]
      properties:
        conditions:
          type: array
          items:
            $ref: '#/components/schemas/Condition'
        desired-voters:
          type: integer
          format: int64
        fault-tolerance:
          description: '`fault-tolerance` is how many more voters the store can lose.'
          type: integer
          format: int64
        format:
          description: '`format` says what the pool may store. It rises by itself once every peer keeps a higher one, and older daemons then cannot run in the pool.'
          type: integer
          format: int64
        format-held:
          description: '`format-held` names the peers that keep `format` below the highest of the answering daemon, and what to do. It is empty if `format` is that high.'
          type: string
        generation:
          description: '`generation` rises with each recovery from a loss of quorum.'
          type: integer
          format: int64
          minimum: 0
        members:
          description: '`members` lists the store''s members only; `peers` lists every peer.'
          type: array
          items:
            $ref: '#/components/schemas/Member'
        peers:
          type: array
          items:
            $ref: '#/components/schemas/ClusterPeer'
        stale:
          description: '`stale` reports that the peer answered without quorum.'
          type: boolean
        voters:
          description: '`voters` is how many members of the store vote now; `desired-voters` is how many the pool is working toward.'
          type: integer
          format: int64
    Condition:
      description: Condition is a statement about the store, and why it does or does not hold.
      type: object
      required: [type, status, reason, message]
      properties:
        message:
          type: string
        reason:
          type: string
        status:
          $ref: '#/components/schemas/ConditionStatus'
        type:
          $ref: '#/components/schemas/ConditionType'
    ConditionStatus:
      description: ConditionStatus says whether a condition holds.
      type: string
      enum: ["True", "False", Unknown]
    ConditionType:
      description: ConditionType names a statement about the store.
      type: string
      enum: [Ready, AllMembersReady, BackupReady]
    Credential:
      description: 'Credential is the pool''s read-only credential. It is sent as it is, in the header "Authorization: Bearer TOKEN", and lasts until it is revoked.'
      type: object
      required: [token]
      properties:
        token:
          type: string
    Device:
      description: '`device` is storage of one peer from which bricks are made.'
      type: object
      required: [device, provisioner, state, free-size, total-size, size-limit, used-size, extent-size, device-used, peer-id, pending-release-size, unexplained-size, sparse, draining, failed, error]
      properties:
        device:
          description: '`device` is the path of the block device or directory.'
          type: string
        device-used:
          type: boolean
        draining:
          description: '`draining` is set from the start of the device''s own drain until it is cancelled.'
          type: boolean
        error:
          description: '`error` is what is wrong with the device now, or empty.'
          type: string
        extent-size:
          type: integer
          format: int64
          minimum: 0
        failed:
          description: '`failed` is set while the device is missing, read-only or not answering. It then takes no new brick, whatever its `state`, and `error` has the cause.'
          type: boolean
        free-size:
          type: integer
          format: int64
          minimum: 0
        peer-id:
          type: string
          format: uuid
        pending-release-size:
          description: '`pending-release-size` is held by deleted bricks that the peer has yet to remove.'
          type: integer
          format: int64
          minimum: 0
        provisioner:
          type: string
        size-limit:
          description: '`size-limit` is the cap on `total-size`. With 0, the device grows with its disk.'
          type: integer
          format: int64
          minimum: 0
        sparse:
          description: '`sparse` is set if bricks take space only as they are written. The sizes above then count claims, and may exceed the disk.'
          type: boolean
        state:
          $ref: '#/components/schemas/DeviceState'
        total-size:
          type: integer
          format: int64
          minimum: 0
        unexplained-size:
          description: '`unexplained-size` is held by storage that no record explains.'
          type: integer
          format: int64
          minimum: 0
        used-size:
          description: '`used-size` is the sum of the claims of the device''s bricks.'
          type: integer
          format: int64
          minimum: 0
    DeviceAddRequest:
      description: DeviceAddRequest is the body of POST /v1/devices/{peer}.
      type: object
      properties:
        device:
          type: string
        provisioner:
          description: '`provisioner` may be empty, which means "lvm".'
          type: string
        reuse:
          description: '`reuse` takes a device that was one before, with the bricks that it holds. They show as unexplained storage.'
          type: boolean
        size:
          description: '`size`, unless zero, caps what bricks may take from the device.'
          type: integer
          format: int64
          minimum: 0
        sparse:
          description: '`sparse` has a loop device''s bricks take space only as they are written, and lets `size` exceed the disk. Bricks fail if the disk fills.'
          type: boolean
      additionalProperties: false
    DeviceEditRequest:
      description: DeviceEditRequest is the body of POST /v1/devices/{peer}/{device}.
      type: object
      properties:
        state:
          $ref: '#/components/schemas/DeviceState'
      additionalProperties: false
    DeviceResizeRequest:
      description: DeviceResizeRequest is the body of PUT /v1/devices/{peer}/{device}.
      type: object
      properties:
        size:
          description: '`size` is the new cap in bytes. 0 lifts the cap.'
          type: integer
          format: int64
          minimum: 0
      additionalProperties: false
    DeviceState:
      description: DeviceState says whether new bricks may be placed on a device.
      type: string
      enum: [enabled, disabled]
    Drain:
      description: Drain is the progress of emptying a peer or a device.
      type: object
      required: [state, message, voter, bricks]
      properties:
        bricks:
          description: '`bricks` lists those that are still there.'
          type: array
          items:
            $ref: '#/components/schemas/DrainBrick'
        message:
          type: string
        state:
          $ref: '#/components/schemas/DrainState'
        voter:
          description: '`voter` is set while a peer is a member of the store.'
          type: boolean
    DrainBrick:
      description: DrainBrick is a brick that a drain has yet to move or release.
      type: object
      required: [volume, path, state, message]
      properties:
        message:
          type: string
        path:
          type: string
        state:
          $ref: '#/components/schemas/DrainState'
        volume:
          type: string
    DrainState:
      description: DrainState says how a drain fares.
      type: string
      enum: [Idle, Running, Blocked, Done]
    Endpoint:
      description: Endpoint describes one route in the answer to GET /endpoints.
      type: object
      required: [name, description, methods, path, request-type, response-type]
      properties:
        description:
          type: string
        methods:
          description: '`methods` is a single verb, in spite of its key.'
          type: string
        name:
          type: string
        path:
          description: '`path` lacks the /v1 prefix.'
          type: string
        request-type:
          type: string
        response-type:
          type: string
    ErrorCode:
      description: ErrorCode classifies an ErrorEntry.
      type: integer
      format: int64
    ErrorEntry:
      description: ErrorEntry is one cause of a failure.
      type: object
      required: [code, message]
      properties:
        code:
          $ref: '#/components/schemas/ErrorCode'
        fields:
          type: object
          additionalProperties:
            type: string
        message:
          type: string
    ErrorResponse:
      description: ErrorResponse is the body of every failure. GlusterD2's client joins the messages with no separator, so a generic failure has exactly one entry.
      type: object
      required: [errors]
      properties:
        errors:
          type: array
          items:
            $ref: '#/components/schemas/ErrorEntry'
    Event:
      description: Event is one thing that happened in the pool. GET /v1/events lists the recent ones, oldest first, and a webhook gets each as the body of a POST.
      type: object
      required: [id, name, origin, timestamp]
      properties:
        data:
          description: '`data` always has "message". Its other keys depend on `name`.'
          type: object
          additionalProperties:
            type: string
        id:
          description: '`id` is the same wherever and however often the event is shown.'
          type: string
          format: uuid
        name:
          type: string
        origin:
          description: '`origin` is the peer that announced the event.'
          type: string
          format: uuid
        timestamp:
          type: string
          format: date-time
    GroupOption:
      description: GroupOption is an option and the value that it gets when its group is set on.
      type: object
      required: [name, onvalue]
      properties:
        name:
          type: string
        onvalue:
          type: string
    HealFile:
      description: HealFile is a file or directory that waits to be healed.
      type: object
      required: [Filename, GfID]
      properties:
        Filename:
          description: '`Filename` is the path from the volume''s root, or <gfid:ID> if that is unknown.'
          type: string
        GfID:
          type: string
    Health:
      description: Health is a volume's status and what keeps it from being better.
      type: object
      required: [status, reasons, fault-tolerance, redundancy]
      properties:
        fault-tolerance:
          description: '`fault-tolerance` is how many more bricks the worst subvolume can lose and still serve.'
          type: integer
          format: int64
        reasons:
          type: array
          items:
            $ref: '#/components/schemas/HealthReason'
        redundancy:
          description: '`redundancy` is how many more working bricks the worst subvolume can lose for good and still hold its data, files that wait to be healed aside.'
          type: integer
          format: int64
        status:
          $ref: '#/components/schemas/HealthStatus'
    HealthCode:
      description: HealthCode is the kind of a HealthReason. Callers must accept codes that they do not know.
      type: string
      x-known-values: [BrickDeferred, PeerOffline, BrickOffline, StorageLost, HealPending, BrickRejoining, BrickFull, GrowthPending, LayoutPending, SplitBrain, Unhealable, QuorumLost, BrickRebuilding, BrickStale, ClientsOutdated, NoPlace, SurvivorsIncomplete, RepairHeld, DrainBlocked]
    HealthReason:
      description: HealthReason is one thing that is wrong with a volume.
      type: object
      required: [code, message]
      properties:
        code:
          $ref: '#/components/schemas/HealthCode'
        message:
          type: string
    HealthStatus:
      description: HealthStatus sums up how a volume fares.
      type: string
      enum: [Healthy, Healing, Degraded, Unavailable]
    Job:
      description: Job is work that takes longer than a request. GET /v1/jobs lists them, oldest first.
      type: object
      required: [id, kind, target, state, done, total, unit, message, owner, started, ended]
      properties:
        done:
          description: '`done` and `total` count what `unit` names. `total` is 0 if it is not known.'
          type: integer
          format: int64
          minimum: 0
        ended:
          type: string
          format: date-time
        id:
          type: string
          format: uuid
        kind:
          description: '`kind` is layout-fix, rebuild, drain or rollout. Later releases add others.'
          type: string
        message:
          description: '`message` says what the job is doing, or why it is blocked or has failed.'
          type: string
        owner:
          description: '`owner` is the name of the peer that does the work now, or empty.'
          type: string
        started:
          description: '`started` is the zero time if it is not known, and `ended` until the job has ended.'
          type: string
          format: date-time
        state:
          $ref: '#/components/schemas/JobState'
        target:
          description: '`target` is the name of the volume or peer. For a rollout it is the peer that is being restarted, if any.'
          type: string
        total:
          type: integer
          format: int64
          minimum: 0
        unit:
          description: '`unit` is bytes, walks, bricks or peers.'
          type: string
    JobState:
      description: JobState says how a job stands.
      type: string
      enum: [Running, Blocked, Paused, Done, Failed]
    JoinTokens:
      description: JoinTokens holds tokens for "glusterd2 --join". Each admits one machine, and gives it the pool's secrets.
      type: object
      required: [tokens, expires-at]
      properties:
        expires-at:
          type: string
          format: date-time
        tokens:
          type: array
          items:
            type: string
    JoinTokensRequest:
      description: JoinTokensRequest asks for tokens with which new machines join the pool.
      type: object
      properties:
        count:
          description: '`count` defaults to 1.'
          type: integer
          format: int64
        ttl:
          description: '`ttl` is how long they last, in seconds. It defaults to 15 minutes.'
          type: integer
          format: int64
        zone:
          description: '`zone` is given to the peers that join with them.'
          type: string
      additionalProperties: false
    MaintenanceRequest:
      description: MaintenanceRequest is the body of PUT /v1/peers/{id}/maintenance.
      type: object
      properties:
        "on":
          type: boolean
      additionalProperties: false
    Member:
      description: Member is a peer that holds a copy of the store.
      type: object
      required: [peer-id, name, role, status, reason, version]
      properties:
        name:
          type: string
        peer-id:
          type: string
          format: uuid
        reason:
          type: string
        role:
          $ref: '#/components/schemas/MemberRole'
        status:
          $ref: '#/components/schemas/MemberStatus'
        version:
          type: string
    MemberRole:
      description: MemberRole is a member's part in the store.
      type: string
      enum: [Leader, Member, Learner]
    MemberStatus:
      description: MemberStatus says whether a member works.
      type: string
      enum: [Ready, Unknown, NotReady]
    OKToStop:
      description: OKToStop is the answer to GET /v1/peers/{id}/ok-to-stop.
      type: object
      required: [ok, reasons]
      properties:
        ok:
          description: '`ok` reports whether the store and every volume keep quorum without the peer.'
          type: boolean
        reasons:
          type: array
          items:
            type: string
    Option:
      description: Option is an option as one volume has it.
      type: object
      required: [name, value, modified, default-value, option-level, description, stock-names]
      properties:
        default-value:
          type: string
        description:
          type: string
        modified:
          description: '`modified` is true from a set until a reset, whatever the value.'
          type: boolean
        name:
          type: string
        option-level:
          $ref: '#/components/schemas/OptionLevel'
        stock-names:
          description: '`stock-names` are what stock "gluster volume set" calls the option.'
          type: array
          items:
            type: string
        value:
          type: string
    OptionGroup:
      description: OptionGroup is a named set of volume options.
      type: object
      required: [name, options, description]
      properties:
        description:
          type: string
        name:
          type: string
        options:
          type: array
          items:
            $ref: '#/components/schemas/GroupOption'
    OptionGroupRequest:
      description: OptionGroupRequest is the body of POST /v1/volumes/options-group.
      type: object
      properties:
        allow-advanced-options:
          type: boolean
        allow-deprecated-options:
          type: boolean
        allow-experimental-options:
          type: boolean
        description:
          type: string
        name:
          type: string
        options:
          type: array
          nullable: true
          items:
            $ref: '#/components/schemas/GroupOption'
      additionalProperties: false
    OptionLevel:
      description: OptionLevel says how much care an option takes. A request must allow each level other than "Basic".
      type: string
      enum: [Basic, Advanced, Experimental, Deprecated]
    OptionResetRequest:
      description: OptionResetRequest is the body of DELETE /v1/volumes/{name}/options.
      type: object
      properties:
        all:
          type: boolean
        force:
          description: '`force` also resets the options that GlusterFS marks as needing it.'
          type: boolean
        options:
          description: '`options` names options or groups.'
          type: array
          nullable: true
          items:
            type: string
      additionalProperties: false
    OptionSetRequest:
      description: OptionSetRequest is the body of POST /v1/volumes/{name}/options.
      type: object
      properties:
        allow-advanced-options:
          type: boolean
        allow-deprecated-options:
          type: boolean
        allow-experimental-options:
          type: boolean
        options:
          description: '`options` is keyed by the names of options or of groups.'
          type: object
          nullable: true
          additionalProperties:
            type: string
      additionalProperties: false
    Peer:
      description: Peer is a host of the pool.
      type: object
      required: [id, name, peer-addresses, client-addresses, online, metadata, version, maintenance, draining]
      properties:
        client-addresses:
          type: array
          items:
            type: string
        draining:
          description: '`draining` is set from the start of a drain until it is cancelled.'
          type: boolean
        id:
          type: string
          format: uuid
        maintenance:
          description: '`maintenance` is set while no brick is placed on the peer or repaired away from it.'
          type: boolean
        metadata:
          type: object
          additionalProperties:
            type: string
        name:
          description: '`name` is the peer''s host name.'
          type: string
        online:
          type: boolean
        peer-addresses:
          description: '`peer-addresses` and `client-addresses` are in the form host:port.'
          type: array
          items:
            type: string
        pid:
          type: integer
          format: int64
        version:
          description: '`version` is that of the peer''s daemon.'
          type: string
    PeerAddRequest:
      description: PeerAddRequest is the body of POST /v1/peers.
      type: object
      properties:
        addresses:
          description: '`addresses` are peer addresses, host or host:port. The first is dialled.'
          type: array
          nullable: true
          items:
            type: string
        metadata:
          type: object
          nullable: true
          additionalProperties:
            type: string
        zone:
          type: string
      additionalProperties: false
    PeerChoice:
      description: PeerChoice says why a plan uses a peer, or passes it over.
      type: object
      required: [peer-id, bricks, reason]
      properties:
        bricks:
          description: '`bricks` counts those that the plan puts on the peer.'
          type: integer
          format: int64
        peer-id:
          type: string
          format: uuid
        reason:
          description: '`reason` continues a sentence that begins with the peer''s name.'
          type: string
    PeerEditRequest:
      description: PeerEditRequest is the body of POST /v1/peers/{id}.
      type: object
      properties:
        metadata:
          description: '`metadata` is merged into the peer''s.'
          type: object
          nullable: true
          additionalProperties:
            type: string
        zone:
          description: '`zone` replaces the peer''s zone unless it is empty.'
          type: string
      additionalProperties: false
    Problem:
      description: Problem is one way in which the pool is not as its records say.
      type: object
      required: [code, peer-id, brick-id, message]
      properties:
        brick-id:
          type: string
          format: uuid
        code:
          $ref: '#/components/schemas/ProblemCode'
        message:
          type: string
        peer-id:
          description: '`peer-id` and `brick-id` are all zeros where the problem is not about one.'
          type: string
          format: uuid
    ProblemCode:
      description: ProblemCode is the kind of a Problem. Callers must accept codes that they do not know.
      type: string
      x-known-values: [NoQuorum, PeerUnchecked, RecordsDisagree, ClaimsDisagree, DeviceUnavailable, UnexplainedStorage, StorageMissing, NotMounted, DescriptionStale, StrayMount, StrayLoopDevice, ProcessMissing, StrayProcess, WorkFailing]
    ReplaceBrickRequest:
      description: ReplaceBrickRequest is the body of POST /v1/volumes/{name}/replacebrick.
      type: object
      properties:
        also:
          description: '`also` names more bricks of the same subvolume. Its absent bricks are replaced together, on devices unless they are named here.'
          type: array
          nullable: true
          items:
            $ref: '#/components/schemas/BrickReplacement'
        dst-brickpath:
          type: string
        dst-peerid:
          description: '`dst-peerid` and `dst-brickpath` name a blank directory for the new brick. It may be the old one''s. Without them, the pool makes a brick on a device.'
          type: string
        exclude-peers:
          type: array
          nullable: true
          items:
            type: string
        exclude-zones:
          type: array
          nullable: true
          items:
            type: string
        flags:
          description: '`flags` lift checks on the named directories, as in a create. `force` does not.'
          type: object
          nullable: true
          additionalProperties:
            type: boolean
        force:
          description: '`force` gives up whatever data only the replaced bricks hold.'
          type: boolean
        limit-peers:
          description: These narrow where the new brick may go.
          type: array
          nullable: true
          items:
            type: string
        limit-zones:
          type: array
          nullable: true
          items:
            type: string
        src-brickpath:
          type: string
        src-peerid:
          type: string
        subvolume-zones-overlap:
          description: '`subvolume-zones-overlap` is accepted and has no effect: subvolumes may always share zones.'
          type: boolean
      additionalProperties: false
    Rollout:
      description: Rollout is the answer to POST and GET /v1/cluster/rollout.
      type: object
      required: [state, message]
      properties:
        message:
          type: string
        state:
          $ref: '#/components/schemas/RolloutState'
    RolloutRequest:
      description: RolloutRequest is the optional body of POST /v1/cluster/rollout. It also replaces the settings of a rollout that is under way.
      type: object
      properties:
        allow-downtime:
          description: '`allow-downtime` accepts a short outage of the volumes that never can.'
          type: boolean
        bricks:
          description: '`bricks` restarts the GlusterFS processes too, peer by peer, each when every volume has healed enough to do without them.'
          type: boolean
      additionalProperties: false
    RolloutState:
      description: RolloutState is how far a rolling restart has come.
      type: string
      enum: [Idle, Running, Blocked, Done]
    Size:
      description: Size is the space of a file system.
      type: object
      required: [capacity, used, free]
      properties:
        capacity:
          type: integer
          format: int64
          minimum: 0
        free:
          type: integer
          format: int64
          minimum: 0
        used:
          type: integer
          format: int64
          minimum: 0
    SplitBrainPolicy:
      description: SplitBrainPolicy chooses the copy that overwrites the others.
      type: string
      enum: [bigger-file, latest-mtime, source-brick]
    SplitBrainRequest:
      description: SplitBrainRequest is the body of POST /v1/volumes/{name}/split-brain/{policy}.
      type: object
      properties:
        brickname:
          type: string
        filename:
          description: '`filename` is a path from the volume''s root, or gfid:ID. With "source-brick" it may be empty, for every file of the brick that is in split-brain.'
          type: string
        hostname:
          description: '`hostname`, which is a peer''s id, name or address, and `brickname`, which is a path, name the brick for "source-brick".'
          type: string
      additionalProperties: false
    Subvol:
      description: Subvol is a set of bricks that hold the same files.
      type: object
      required: [replaced-bricks, name, type, bricks, replica-count, arbiter-count, disperse-count]
      properties:
        arbiter-count:
          type: integer
          format: int64
        bricks:
          type: array
          items:
            $ref: '#/components/schemas/Brick'
        disperse-count:
          type: integer
          format: int64
        disperse-data-count:
          type: integer
          format: int64
        disperse-redundancy-count:
          type: integer
          format: int64
        name:
          type: string
        postponed-bricks:
          description: '`postponed-bricks` has the ids of those `bricks` whose replacement was taken back, and is made again once the subvolume has healed.'
          type: array
          items:
            type: string
            format: uuid
        replaced-bricks:
          description: '`replaced-bricks` keep their storage and claims until their successors are healed.'
          type: array
          items:
            $ref: '#/components/schemas/Brick'
        replica-count:
          description: '`replica-count` excludes the arbiter, and is 1 unless `type` is "Replicate".'
          type: integer
          format: int64
        subvols:
          type: array
          items:
            $ref: '#/components/schemas/Subvol'
        type:
          $ref: '#/components/schemas/SubvolType'
    SubvolRequest:
      description: SubvolRequest describes a subvolume of explicit bricks.
      type: object
      properties:
        arbiter:
          type: integer
          format: int64
        bricks:
          type: array
          nullable: true
          items:
            $ref: '#/components/schemas/BrickRequest'
        disperse-count:
          type: integer
          format: int64
        disperse-data:
          type: integer
          format: int64
        disperse-redundancy:
          type: integer
          format: int64
        replica:
          description: '`replica` excludes the arbiter.'
          type: integer
          format: int64
        subvols:
          type: array
          nullable: true
          items:
            $ref: '#/components/schemas/SubvolRequest'
        type:
          type: string
      additionalProperties: false
    SubvolType:
      description: SubvolType is a subvolume's shape, as responses spell it.
      type: string
      enum: [Distribute, Replicate, Disperse]
    Unexplained:
      description: Unexplained is the answer to GET /v1/cluster/unexplained.
      type: object
      required: [storage, volumes, unsearched]
      properties:
        storage:
          type: array
          items:
            $ref: '#/components/schemas/UnexplainedStorage'
        unsearched:
          description: '`unsearched` names each peer or device that could not be searched, and why.'
          type: array
          items:
            type: string
        volumes:
          description: '`volumes` holds each volume that some of the storage describes.'
          type: array
          items:
            $ref: '#/components/schemas/UnexplainedVolume'
    UnexplainedStorage:
      description: UnexplainedStorage is the storage of one brick that has no record.
      type: object
      required: [peer-id, device, brick-id, size, volume-id, volume-name, error]
      properties:
        brick-id:
          type: string
          format: uuid
        device:
          type: string
        error:
          type: string
        peer-id:
          type: string
          format: uuid
        size:
          type: integer
          format: int64
          minimum: 0
        volume-id:
          description: '`volume-id` and `volume-name` are zero if `error` says why they are unknown.'
          type: string
          format: uuid
        volume-name:
          type: string
    UnexplainedVolume:
      description: UnexplainedVolume is a volume as its bricks describe it.
      type: object
      required: [id, name, capacity, bricks, found, obstacle]
      properties:
        bricks:
          description: '`found` counts those of its `bricks` whose storage was found.'
          type: integer
          format: int64
        capacity:
          type: integer
          format: int64
          minimum: 0
        found:
          type: integer
          format: int64
        id:
          type: string
          format: uuid
        name:
          type: string
        obstacle:
          description: '`obstacle` says why it cannot be adopted without more ado, or is empty.'
          type: string
    VersionInfo:
      description: VersionInfo is the answer to GET /version.
      type: object
      required: [glusterd-version, api-version]
      properties:
        api-version:
          type: integer
          format: int64
        glusterd-version:
          type: string
    Volume:
      description: Volume is a GlusterFS volume.
      type: object
      required: [id, name, type, transport, distribute-count, replica-count, options, state, subvols, metadata, snap-list, health, brick-reasons, option-notes]
      properties:
        arbiter-count:
          type: integer
          format: int64
        brick-reasons:
          description: '`brick-reasons` says, by brick id, why a brick is down or behind. Bricks that are well are left out.'
          type: object
          additionalProperties:
            $ref: '#/components/schemas/HealthCode'
        capacity:
          description: '`capacity` is the size that was requested, unrounded. It is zero for a volume of explicit bricks.'
          type: integer
          format: int64
          minimum: 0
        disperse-count:
          type: integer
          format: int64
        disperse-data-count:
          type: integer
          format: int64
        disperse-redundancy-count:
          type: integer
          format: int64
        distribute-count:
          description: '`distribute-count` is the number of subvolumes. The other counts repeat those of the first subvolume.'
          type: integer
          format: int64
        health:
          $ref: '#/components/schemas/Health'
        id:
          type: string
          format: uuid
        metadata:
          type: object
          additionalProperties:
            type: string
        name:
          type: string
        option-notes:
          description: '`option-notes` says which of the options in this request changed nothing, act only later, or give up a protection. It is empty in other answers.'
          type: array
          items:
            type: string
        options:
          type: object
          additionalProperties:
            type: string
        replica-count:
          type: integer
          format: int64
        snap-list:
          type: array
          items:
            type: string
        state:
          $ref: '#/components/schemas/VolumeState'
        subvols:
          description: '`subvols` is never empty.'
          type: array
          items:
            $ref: '#/components/schemas/Subvol'
        transport:
          type: string
        type:
          $ref: '#/components/schemas/VolumeType'
    VolumeCreateRequest:
      description: VolumeCreateRequest is the body of POST /v1/volumes. A `size` above zero has the planner place the bricks; otherwise `subvols` names them.
      type: object
      properties:
        allow-advanced-options:
          type: boolean
        allow-degraded:
          description: '`allow-degraded` says whether bricks may be deferred to offline peers. Nil leaves it to the pool''s default.'
          type: boolean
        allow-deprecated-options:
          type: boolean
        allow-experimental-options:
          type: boolean
        arbiter:
          type: integer
          format: int64
        average-file-size:
          type: integer
          format: int64
          minimum: 0
        disperse:
          type: integer
          format: int64
        disperse-data:
          type: integer
          format: int64
        disperse-redundancy:
          type: integer
          format: int64
        distribute:
          type: integer
          format: int64
        exclude-peers:
          type: array
          nullable: true
          items:
            type: string
        exclude-zones:
          type: array
          nullable: true
          items:
            type: string
        flags:
          type: object
          nullable: true
          additionalProperties:
            type: boolean
        force:
          description: '`force` lifts every check that `flags` can lift.'
          type: boolean
        limit-peers:
          description: '`limit-peers` and `exclude-peers` hold peer ids.'
          type: array
          nullable: true
          items:
            type: string
        limit-zones:
          type: array
          nullable: true
          items:
            type: string
        max-brick-size:
          type: integer
          format: int64
          minimum: 0
        metadata:
          type: object
          nullable: true
          additionalProperties:
            type: string
        name:
          type: string
        options:
          type: object
          nullable: true
          additionalProperties:
            type: string
        provisioner:
          description: '`provisioner` limits the choice of devices. Empty allows any.'
          type: string
        replica:
          type: integer
          format: int64
        size:
          type: integer
          format: int64
          minimum: 0
        snapshot:
          type: boolean
        snapshot-reserve-factor:
          type: number
        subvols:
          type: array
          nullable: true
          items:
            $ref: '#/components/schemas/SubvolRequest'
        subvolume-type:
          description: '`subvolume-type` is accepted and ignored, as in GlusterD2.'
          type: string
        subvolume-zones-overlap:
          type: boolean
        transport:
          type: string
      additionalProperties: false
    VolumeEditRequest:
      description: VolumeEditRequest is the body of POST /v1/volumes/{name}/edit.
      type: object
      properties:
        delete-metadata:
          description: '`delete-metadata` removes the keys of `metadata`, whatever their values.'
          type: boolean
        metadata:
          description: '`metadata` is merged into the volume''s.'
          type: object
          nullable: true
          additionalProperties:
            type: string
      additionalProperties: false
    VolumeExpandRequest:
      description: 'VolumeExpandRequest is the body of POST /v1/volumes/{name}/expand. It asks for one of three things: larger bricks (`size` or `capacity`), more subvolumes (a higher `distribute`, or `bricks`), or more copies (a higher `replica`).'
      type: object
      properties:
        allow-degraded:
          description: '`allow-degraded` says whether work may be deferred to offline peers. Nil leaves it to the pool''s default.'
          type: boolean
        bricks:
          description: '`bricks` make whole subvolumes, in order. The last of each is its arbiter, if the volume has arbiters.'
          type: array
          nullable: true
          items:
            $ref: '#/components/schemas/BrickRequest'
        capacity:
          description: '`capacity` is the new total, in place of `size`. It is safe to repeat.'
          type: integer
          format: int64
          minimum: 0
        distribute:
          description: '`distribute` is the new number of subvolumes. Zero means the present one. New subvolumes share the increase or, with none, are as large as the last.'
          type: integer
          format: int64
        exclude-peers:
          type: array
          nullable: true
          items:
            type: string
        exclude-zones:
          type: array
          nullable: true
          items:
            type: string
        flags:
          type: object
          nullable: true
          additionalProperties:
            type: boolean
        force:
          description: '`force` and `flags` are as in a create.'
          type: boolean
        limit-peers:
          type: array
          nullable: true
          items:
            type: string
        limit-zones:
          type: array
          nullable: true
          items:
            type: string
        provisioner:
          description: These narrow the places for new bricks, as in a create.
          type: string
        replica:
          description: '`replica` is the new number of copies.'
          type: integer
          format: int64
        size:
          description: '`size` is the increase. Each request that carries it adds to the volume.'
          type: integer
          format: int64
          minimum: 0
      additionalProperties: false
    VolumePlan:
      description: 'VolumePlan is the answer to POST /v1/volumes?dry-run=true: the volume as a create would leave it.'
      type: object
      required: [id, name, type, transport, distribute-count, replica-count, options, state, subvols, metadata, snap-list, health, brick-reasons, option-notes, placement]
      properties:
        arbiter-count:
          type: integer
          format: int64
        brick-reasons:
          description: '`brick-reasons` says, by brick id, why a brick is down or behind. Bricks that are well are left out.'
          type: object
          additionalProperties:
            $ref: '#/components/schemas/HealthCode'
        capacity:
          description: '`capacity` is the size that was requested, unrounded. It is zero for a volume of explicit bricks.'
          type: integer
          format: int64
          minimum: 0
        disperse-count:
          type: integer
          format: int64
        disperse-data-count:
          type: integer
          format: int64
        disperse-redundancy-count:
          type: integer
          format: int64
        distribute-count:
          description: '`distribute-count` is the number of subvolumes. The other counts repeat those of the first subvolume.'
          type: integer
          format: int64
        health:
          $ref: '#/components/schemas/Health'
        id:
          type: string
          format: uuid
        metadata:
          type: object
          additionalProperties:
            type: string
        name:
          type: string
        option-notes:
          description: '`option-notes` says which of the options in this request changed nothing, act only later, or give up a protection. It is empty in other answers.'
          type: array
          items:
            type: string
        options:
          type: object
          additionalProperties:
            type: string
        placement:
          description: '`placement` has every peer of the pool. It is empty if the request names the bricks.'
          type: array
          items:
            $ref: '#/components/schemas/PeerChoice'
        replica-count:
          type: integer
          format: int64
        snap-list:
          type: array
          items:
            type: string
        state:
          $ref: '#/components/schemas/VolumeState'
        subvols:
          description: '`subvols` is never empty.'
          type: array
          items:
            $ref: '#/components/schemas/Subvol'
        transport:
          type: string
        type:
          $ref: '#/components/schemas/VolumeType'
    VolumeStartRequest:
      description: VolumeStartRequest is the optional body of POST /v1/volumes/{name}/start.
      type: object
      properties:
        force-start-bricks:
          description: '`force-start-bricks` accepts a started volume and starts its dead bricks.'
          type: boolean
      additionalProperties: false
    VolumeState:
      description: VolumeState is the state that was asked of a volume. Health says how it fares.
      type: string
      enum: [Created, Started, Stopped]
    VolumeStatus:
      description: 'VolumeStatus is the answer to GET /v1/volumes/{name}/status: the volume as a client sees it.'
      type: object
      required: [info, online, size]
      properties:
        info:
          $ref: '#/components/schemas/Volume'
        online:
          type: boolean
        size:
          $ref: '#/components/schemas/Size'
    VolumeType:
      description: VolumeType is a volume's shape.
      type: string
      enum: [Distribute, Replicate, Disperse, Distributed-Replicate, Distributed-Disperse]
    VotersRequest:
      description: VotersRequest is the body of PUT /v1/cluster/voters.
      type: object
      properties:
        count:
          description: '`count` is 1, 3 or 5.'
          type: integer
          format: int64
      additionalProperties: false
    Webhook:
      description: Webhook is the body of POST /v1/events/webhook and /v1/events/webhook/test.
      type: object
      properties:
        secret:
          description: '`secret` signs a short-lived JWT, which is sent in place of `token`.'
          type: string
        token:
          description: '`token` is sent as a bearer token.'
          type: string
        url:
          type: string
      additionalProperties: false
