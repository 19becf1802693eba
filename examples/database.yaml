# yaml-language-server: $schema=../request.schema.json
# An external database in Consul's catalog, its settings, and a Nomad token for the team that uses it.
stack: database
variables:
  password: { fn::secret: change-me }
resources:
  host:
    type: consul:Node
    properties: { name: db1, address: 192.0.2.10 }
  postgres:
    type: consul:Service
    properties: { name: postgres, node: "${host.name}", port: 5432 }
  settings:
    type: consul:KeyPrefix
    properties:
      pathPrefix: database/
      subkeys:
        version: 16.10
        url: postgres://app:${password}@${postgres.address}:${postgres.port}/app
  readOnly:
    type: nomad:AclPolicy
    properties:
      name: database-read
      rulesHcl: namespace "default" { policy = "read" }
  teamToken:
    type: nomad:AclToken
    properties: { name: database team, type: client, policies: ["${readOnly.name}"] }
outputs:
  url: ${settings.subkeys.url}
  token: ${teamToken.secretId}
