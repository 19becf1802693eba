description: A team's Nomad namespace, a role that its members get when they log in, and access to its Consul keys
parameters:
  team: { type: team, description: the team to set up }
  authMethod:
    type: name
    description: the Nomad auth method that people log in with; it has to map their groups to list.groups
resources:
  namespace:
    type: nomad:Namespace
    properties: { name: "${parameters.team}", description: "The ${parameters.team} team" }
    options: { protect: true }
  deploy:
    type: nomad:AclPolicy
    properties:
      name: team-${parameters.team}-deploy
      rulesHcl: |
        namespace "${namespace.name}" {
          policy = "write"
        }
  members:
    type: nomad:AclRole
    properties:
      name: team-${parameters.team}
      policies: [{ name: "${deploy.name}" }]
  login:
    type: nomad:AclBindingRule
    properties:
      authMethod: ${parameters.authMethod}
      description: The ${parameters.team} team
      selector: '"${parameters.team}" in list.groups'
      bindType: role
      bindName: ${members.name}
  # Access only: the keys are the team's own, and outlive this stack.
  keys:
    type: consul:AclPolicy
    properties:
      name: team-${parameters.team}-keys
      rules: |
        key_prefix "teams/${parameters.team}/" {
          policy = "write"
        }
  keyUsers:
    type: consul:AclRole
    properties: { name: "team-${parameters.team}", policies: ["${keys.id}"] }
outputs:
  namespace: ${namespace.name}
  nomadRole: ${members.name}
  consulRole: ${keyUsers.name}
  consulPrefix: teams/${parameters.team}/
