# A cluster for the Dask operator, and a job that builds a space on it. Put your own image and buckets in.
#
#   kubectl create secret generic bigspace-storage \
#       --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl logs --follow job/bigspace-build
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: bigspace
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: scheduler
          image: bigspace:0.1.0
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: "1", memory: 4Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: bigspace
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 8
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: bigspace:0.1.0
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 4GiB, --no-dashboard]
          envFrom:
            - secretRef: {name: bigspace-storage}
          resources:
            requests: {cpu: "1", memory: 4608Mi}
            limits: {memory: 4608Mi}
---
# Whoever reaches a scheduler or a worker can run code on it. Only its own pods, the job and the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bigspace
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: bigspace}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: bigspace}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: bigspace-build}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: bigspace-build
spec:
  backoffLimit: 6  # each new try resumes
  template:
    metadata:
      labels: {app.kubernetes.io/name: bigspace-build}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: build
          image: bigspace:0.1.0
          args:
            - bigspace
            - build
            - s3://my-bucket/texts
            - --output=s3://my-bucket/space.zarr
            - --scheduler=tcp://bigspace-scheduler:8786
            - --workers=8
          envFrom:
            - secretRef: {name: bigspace-storage}
          resources:
            requests: {cpu: "1", memory: 8Gi}
