# yaml-language-server: $schema=../request.schema.json
# A team's corner of Nomad: a namespace, a secret for its jobs, and a login for its CI. It runs on the sandbox.
stack: payments-access
variables:
  regions: { fn::invoke: { function: "nomad:getRegions", return: regions } }
resources:
  team:
    type: nomad:Namespace
    properties: { name: payments }
  database:
    type: nomad:Variable
    properties:
      namespace: ${team.name}
      path: nomad/jobs/ledger
      items: { password: change-me } # always secret
  deploy:
    type: nomad:AclPolicy
    properties:
      name: payments-deploy
      rulesHcl: namespace "${team.name}" { policy = "write" }
  deployers:
    type: nomad:AclRole
    properties:
      name: payments-deployers
      policies: [{ name: "${deploy.name}" }]
  ci:
    type: nomad:AclAuthMethod
    properties:
      name: payments-ci
      type: JWT
      tokenLocality: local
      maxTokenTtl: 15m
      config:
        jwksUrl: https://ci.example.com/.well-known/jwks.json
        boundAudiences: [nomad]
        claimMappings: { project: project }
  ciMayDeploy:
    type: nomad:AclBindingRule
    properties:
      authMethod: ${ci.name}
      selector: value.project == "payments"
      bindType: role
      bindName: ${deployers.name}
  shared:
    type: nomad:Namespace
    get: { id: default } # read, not owned
outputs:
  role: ${deployers.id}
  regions: ${regions}
  sharedNamespace: ${shared.description}
