# A fleet as Agones has it. `trimtab suggest --from` this file prints the GameServerSet for it.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  allocationOverflow:
    labels: {outdated: "true"}
  template:
    metadata:
      labels: {mode: duel}
    spec:
      ports:
        - {name: play, containerPort: 7654}
      health: {initialDelaySeconds: 30}
      lists:
        players: {capacity: 8}
      template:
        spec:
          containers:
            - name: game
              image: registry.example.com/game:1.0
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: arena
spec:
  fleetName: arena
  policy:
    type: Chain
    chain:
      - id: evenings
        type: Schedule
        schedule:
          activePeriod: {startCron: "0 18 * * *", duration: 5h, timezone: Europe/Paris}
          policy:
            type: List
            list: {key: players, bufferSize: 100, minCapacity: 100, maxCapacity: 1000}
      - type: Buffer
        buffer: {bufferSize: 2, maxReplicas: 40}
