apiVersion: v1
kind: Service
metadata:
  name: firstlight
spec:
  ports:
    - name: proxy
      port: 7380
      targetPort: proxy
    - name: admin
      port: 7381
      targetPort: admin
