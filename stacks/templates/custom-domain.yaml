description: HOST.TEAM.ZONE on Control Plane, in front of a workload in the GVC that is named after the team
parameters:
  team: { type: team, description: the team that the name and the workload belong to }
  host: { type: name, pattern: "[a-z0-9]([a-z0-9-]*[a-z0-9])?", description: the first part of the name }
  workload: { type: name, description: the workload to send all requests to }
  zone: { type: text, fixed: true, description: a domain that the organization holds }
resources:
  site:
    type: cpln:Domain
    properties:
      name: ${parameters.host}.${parameters.team}.${parameters.zone}
      tags: { team: "${parameters.team}", stack: "${stackhand.stack}" }
      spec:
        ports:
          - number: 443
            routes:
              - { prefix: /, workloadLink: "//gvc/${parameters.team}/workload/${parameters.workload}" }
outputs:
  url: https://${site.name}
  dnsRecords: ${site.statuses[0].dnsConfigs}
