# yaml-language-server: $schema=../request.schema.json
# A namespace, a job in it, and the job's settings in Consul. It runs on the sandbox that `npm start` gives you.
stack: shop
variables:
  replicas: 1
  greeting: hello
resources:
  team:
    type: nomad:Namespace
    properties: { name: shop, description: The shop team }
  config:
    type: consul:Keys
    properties:
      keys:
        - { path: shop/greeting, value: "${greeting}", delete: true }
        - { path: shop/namespace, value: "${team.name}", delete: true }
  web:
    type: nomad:Job
    properties:
      jobspec: { fn::readFile: web.nomad.hcl }
      hcl2:
        vars: { namespace: "${team.name}", replicas: "${replicas}" }
    options:
      dependsOn: ["${config}"]
outputs:
  job: ${web.name}
  deployment: ${web.deploymentStatus}
