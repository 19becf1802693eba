description: A Kubernetes client certificate in your own name, for your own teams
ttl: 1d
parameters:
  request:
    type: certificateRequest
    description: a PEM request with CN set to your name, and O to any of your teams
  seconds: { type: integer, min: 600, max: 604800, default: 86400, description: how long it is valid }
resources:
  client:
    type: kubernetes:certificates.k8s.io/v1:CertificateSigningRequest
    properties:
      metadata: { name: "${stackhand.slug}" }
      spec:
        request: ${parameters.request}
        signerName: kubernetes.io/kube-apiserver-client
        usages: [client auth]
        expirationSeconds: ${parameters.seconds}
      approve: true
outputs:
  certificate: ${client.certificatePem}
