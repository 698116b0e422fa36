# A fleet that keeps three servers idle, and never removes, updates or evicts one that has a match.
apiVersion: game.kruise.io/v1alpha1
kind: GameServerSet
metadata:
  name: lobby
spec:
  replicas: 3
  autoscaling:
    minAvailable: 3
    maxAvailable: 6
    maxReplicas: 50
  updateStrategy:
    rollingUpdate:
      podUpdatePolicy: InPlaceIfPossible
  network:
    networkType: Kubernetes-HostPort
    networkConf:
      - {name: ContainerPorts, value: "game:7777/UDP"}
  serviceQualities:
    # The game prints `over` when its match has ended, and the server is then replaced.
    - name: match
      permanent: false
      exec:
        command: [cat, /tmp/match]
      serviceQualityAction:
        - {state: true, result: over, opsState: Kill}
  gameServerTemplate:
    spec:
      containers:
        - name: game
          image: registry.example.com/game:1.0
          resources:
            limits: {cpu: 250m, memory: 256Mi}
          volumeMounts:
            - {name: match, mountPath: /etc/match}
      volumes:
        # The game reads its players here.
        - name: match
          downwardAPI:
            items:
              - path: players
                fieldRef:
                  fieldPath: metadata.annotations['gs-sync/players']
