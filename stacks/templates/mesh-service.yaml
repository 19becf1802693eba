# It needs the Terraform providers vault and consul, and a Nomad whose tasks can log in to Vault.
description: A service in Consul's mesh, with secrets of its own in Vault, that only the listed services may call
parameters:
  team: { type: team, description: "the team, whose namespace it runs in" }
  replicas: { type: integer, min: 0, max: 20, default: 2, description: how many copies run }
  image: { type: text, pattern: "[a-z0-9][\\w.:/@-]*", description: the container image }
  port: { type: integer, min: 1, max: 65535, default: 8080, description: the port that it listens on }
  memory: { type: integer, min: 32, max: 4096, default: 128, description: in MB }
  callers: { type: list, of: name, max: 50, default: [], description: the services that may call it }
  upstreams:
    type: map
    of: { type: integer, min: 1024, max: 65535 }
    max: 50
    default: {}
    description: the services that it calls, each with the local port at which it finds them
  secretsMount: { type: name, fixed: true, description: the path of a KV version 2 engine }
  authPath: { type: name, fixed: true, description: the path of the JWT auth method that trusts Nomad }
  runtime: { type: name, choices: [docker, sandbox], default: docker, description: for the config to fix }
variables:
  secrets: teams/${parameters.team}/${stackhand.slug}
resources:
  read:
    type: vault_policy
    properties:
      name: ${stackhand.slug}
      policy: |
        path "${parameters.secretsMount}/data/${secrets}/*" {
          capabilities = ["read"]
        }
  login:
    type: vault_jwt_auth_backend_role
    properties:
      backend: ${parameters.authPath}
      role_name: ${stackhand.slug}
      role_type: jwt
      bound_audiences: [vault.io]
      bound_claims: { nomad_namespace: "${parameters.team}", nomad_job_id: "${stackhand.slug}" }
      user_claim: nomad_job_id
      token_policies: ["${read.name}"]
      token_type: service
      token_period: 1800
  # Each service says who may call it, so that no requester can grant themselves access to another's.
  allow:
    forEach: ${parameters.callers}
    type: consul_intention
    properties: { source_name: "${each.key}", destination_name: "${stackhand.slug}", action: allow }
  others:
    type: consul_intention
    properties: { source_name: "*", destination_name: "${stackhand.slug}", action: deny }
  service:
    type: nomad:Job
    options: { dependsOn: ["${login}", "${others}"] }
    properties:
      jobspec: |
        variable "image" { type = string }
        variable "upstreams" { type = map(number) }

        locals {
          docker = "${parameters.runtime}" == "docker"
        }

        job "${stackhand.slug}" {
          namespace = "${parameters.team}"

          update {
            min_healthy_time = local.docker ? "10s" : "1s"
            auto_revert      = true
          }

          group "service" {
            count = ${parameters.replicas}

            network {
              mode = local.docker ? "bridge" : "host"
            }

            vault {
              role = "${stackhand.slug}"
            }

            dynamic "service" {
              for_each = local.docker ? [1] : []
              content {
                name = "${stackhand.slug}"
                port = "${parameters.port}"
                connect {
                  sidecar_service {
                    proxy {
                      dynamic "upstreams" {
                        for_each = var.upstreams
                        content {
                          destination_name = upstreams.key
                          local_bind_port  = upstreams.value
                        }
                      }
                    }
                  }
                }
              }
            }

            dynamic "task" {
              for_each = local.docker ? [1] : []
              labels   = ["service"]
              content {
                driver = "docker"
                config { image = var.image }
                identity {
                  name = "vault_default"
                  aud  = ["vault.io"]
                  ttl  = "1h"
                }
                env { SECRETS_PATH = "${parameters.secretsMount}/data/${secrets}" }
                resources {
                  cpu    = 100
                  memory = ${parameters.memory}
                }
              }
            }

            # The sandbox has no Docker and no Envoy, so there an idle process stands in for the image.
            dynamic "task" {
              for_each = local.docker ? [] : [1]
              labels   = ["service"]
              content {
                driver = "raw_exec"
                config {
                  command = "/bin/sleep"
                  args    = ["86400"]
                }
                identity {
                  name = "vault_default"
                  aud  = ["vault.io"]
                  ttl  = "1h"
                }
                env { IMAGE = var.image }
                resources {
                  cpu    = 20
                  memory = ${parameters.memory}
                }
              }
            }
          }
        }
      hcl2:
        vars: { image: "${parameters.image}", upstreams: { fn::toJSON: "${parameters.upstreams}" } }
outputs:
  service: ${stackhand.slug}
  namespace: ${service.namespace}
  secrets: ${parameters.secretsMount}/${secrets}
