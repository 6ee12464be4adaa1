# UNTRIED: this manifest has never been applied. It needs the KubeRay operator, the image from
# deploy/Dockerfile in a registry of yours, and a token for the cluster:
#
#   kubectl create secret generic minigo-ray --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kuberay.yaml
#   kubectl exec -it "$(kubectl get pod -l ray.io/node-type=head -o name)" -- \
#       minigo loop --base_dir=/runs/9x9 --ray_address=auto
#
# Only the head has a disk. Change `replicas` at any time; the loop uses the nodes that join.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: minigo-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: minigo
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # The head's cores are the trainer's.
    template:
      spec:
        securityContext:
          fsGroup: 1000
        containers:
          - name: ray-head
            image: minigo
            env: &environment
              - name: RAY_AUTH_MODE
                value: token
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: minigo-ray, key: token}
              # A node then outlives two minutes without the network. See docs/ray.md.
              - name: RAY_health_check_timeout_ms
                value: "120000"
              - name: RAY_gcs_rpc_server_reconnect_timeout_s
                value: "600"
            resources:
              limits: {cpu: "8", memory: 8Gi}
            volumeMounts:
              - {name: runs, mountPath: /runs}
        volumes:
          - name: runs
            persistentVolumeClaim:
              claimName: minigo-runs
  workerGroupSpecs:
    - groupName: selfplay
      replicas: 2
      minReplicas: 0
      maxReplicas: 64
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: minigo
              env: *environment
              resources:
                limits: {cpu: "4", memory: 4Gi}
