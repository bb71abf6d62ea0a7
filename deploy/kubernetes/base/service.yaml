# Headless: buffers live in one daemon, so a client names its pod, as in blasd-0.blasd.
apiVersion: v1
kind: Service
metadata:
  name: blasd
  labels: {app.kubernetes.io/name: blasd}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: blasd}
  ports:
    - {name: grpc, port: 7471}
    - {name: metrics, port: 9471}
