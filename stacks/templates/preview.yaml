description: A short-lived namespace with one container in it, and a token that can look into only that namespace
ttl: 8h
maxTtl: 7d
parameters:
  image: { type: text, pattern: "[a-z0-9][\\w.:/@-]*", description: the container image }
  port: { type: integer, min: 1, max: 65535, default: 8080, description: the port that it listens on }
  memory: { type: integer, min: 32, max: 4096, default: 128, description: in MB }
  message: { type: text, default: "", description: the value of MESSAGE in its environment }
  runtime: { type: name, choices: [docker, sandbox], default: docker, description: for the config to fix }
resources:
  namespace:
    type: nomad:Namespace
    properties: { name: "preview-${stackhand.slug}", description: "A preview for ${stackhand.owner}" }
  web:
    type: nomad:Job
    properties:
      purgeOnDestroy: true
      jobspec: |
        variable "image" { type = string }
        variable "message" { type = string }

        locals {
          runtime = "${parameters.runtime}"
        }

        job "web" {
          namespace = "${namespace.name}"

          update {
            min_healthy_time = local.runtime == "docker" ? "10s" : "1s"
            auto_revert      = true
          }

          group "web" {
            count = 1

            network {
              port "http" { to = local.runtime == "docker" ? ${parameters.port} : 0 }
            }

            service {
              provider = "nomad"
              name     = "${stackhand.slug}"
              port     = "http"
            }

            dynamic "task" {
              for_each = local.runtime == "docker" ? [1] : []
              labels   = ["web"]
              content {
                driver = "docker"
                config {
                  image = var.image
                  ports = ["http"]
                }
                env { MESSAGE = var.message }
                resources {
                  cpu    = 100
                  memory = ${parameters.memory}
                }
              }
            }

            # The sandbox has no Docker, so there an idle process stands in for the image.
            dynamic "task" {
              for_each = local.runtime == "sandbox" ? [1] : []
              labels   = ["web"]
              content {
                driver = "raw_exec"
                config {
                  command = "/bin/sleep"
                  args    = ["86400"]
                }
                env {
                  IMAGE   = var.image
                  MESSAGE = var.message
                }
                resources {
                  cpu    = 20
                  memory = ${parameters.memory}
                }
              }
            }
          }
        }
      hcl2:
        vars: { image: "${parameters.image}", message: "${parameters.message}" }
  # It cannot submit jobs, which would get round the policy and keep the namespace from being deleted.
  look:
    type: nomad:AclPolicy
    properties:
      name: preview-${stackhand.slug}
      rulesHcl: |
        namespace "${namespace.name}" {
          capabilities = ["list-jobs", "read-job", "read-logs", "alloc-lifecycle"]
        }
  token:
    type: nomad:AclToken
    properties: { name: "preview-${stackhand.slug}", type: client, policies: ["${look.name}"] }
outputs:
  namespace: ${namespace.name}
  service: ${stackhand.slug}
  token: ${token.secretId}
