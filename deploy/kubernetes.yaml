# Push the image to your registry, name it below, then: kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: swincap
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: swincap}
  template:
    metadata:
      labels: {app: swincap}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      enableServiceLinks: false # or the Service below sets SWINCAP_PORT=tcp://... in each pod
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 55 # the drain of 10 s, then the request deadline of 30 s
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: swincap
          image: swincap:0.1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: SWINCAP_DRAIN_SECONDS, value: "10"} # while endpoints forget this pod
            - name: SWINCAP_API_KEY
              valueFrom:
                secretKeyRef: {name: swincap, key: api-key, optional: true}
          resources: # for a GPU, use the cuda image, 8Gi, and a limit of nvidia.com/gpu: 1
            requests: {cpu: "2", memory: 3Gi}
            limits: {cpu: "2", memory: 4Gi}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: swincap
spec:
  selector: {app: swincap}
  ports:
    - {name: http, port: 80, targetPort: http}
