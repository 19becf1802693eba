# yaml-language-server: $schema=../request.schema.json
# An external cache, a query that finds its nearest healthy instance, and a token that may use both. It runs on the sandbox.
stack: cache
variables:
  secret:
    fn::consul:getAclTokenSecretId: { accessorId: "${clientToken.accessorId}" }
resources:
  host:
    type: consul:Node
    properties: { name: cache1, address: 192.0.2.20 }
  valkey:
    type: consul:Service
    properties: { name: valkey, node: "${host.name}", port: 6379, tags: [primary] }
  nearest:
    type: consul:PreparedQuery
    properties:
      name: cache
      service: ${valkey.name}
      onlyPassing: true
      failover: { nearestN: 2 }
      dns: { ttl: 10s }
  discover:
    type: consul:AclPolicy
    properties:
      name: cache-discover
      rules: |
        service "${valkey.name}" { policy = "read" }
        node "${host.name}" { policy = "read" }
  clients:
    type: consul:AclRole
    properties: { name: cache-clients, policies: ["${discover.id}"] }
  clientToken:
    type: consul:AclToken
    properties: { description: cache clients, roles: ["${clients.id}"] }
outputs:
  dnsName: ${nearest.name}.query.consul
  token: ${secret.secretId}
