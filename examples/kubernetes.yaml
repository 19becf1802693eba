# yaml-language-server: $schema=../request.schema.json
# A client certificate, approved and issued. The target needs a kubernetes block with this signer under approveSigners.
# Nobody has the key of build-agent.csr; make your own:
#   openssl req -new -newkey rsa:3072 -nodes -keyout build-agent.key -subj /O=builders/CN=build-agent -out build-agent.csr
stack: build-agent
resources:
  client:
    type: kubernetes:certificates.k8s.io/v1:CertificateSigningRequest
    properties:
      metadata: { generateName: build-agent- }
      spec:
        request: { fn::readFile: build-agent.csr }
        signerName: kubernetes.io/kube-apiserver-client
        usages: [client auth]
        expirationSeconds: 86400
      approve: true
outputs:
  certificate: ${client.certificatePem}
