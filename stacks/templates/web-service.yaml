description: A container that runs in its team's namespace, and is rolled back if a new version is unhealthy
parameters:
  team: { type: team, description: "the team, whose namespace it runs in" }
  replicas: { type: integer, min: 0, max: 20, default: 2, description: how many copies run }
  image: { type: text, pattern: "[a-z0-9][\\w.:/@-]*", description: the container image }
  port: { type: integer, min: 1, max: 65535, default: 8080, description: the port that it listens on }
  memory: { type: integer, min: 32, max: 4096, default: 128, description: in MB }
  message: { type: text, default: "", description: the value of MESSAGE in its environment }
  runtime: { type: name, choices: [docker, sandbox], default: docker, description: for the config to fix }
resources:
  web:
    type: nomad:Job
    properties:
      jobspec: |
        variable "image" { type = string }
        variable "message" { type = string }

        locals {
          runtime = "${parameters.runtime}"
        }

        job "${stackhand.slug}" {
          namespace = "${parameters.team}"

          update {
            min_healthy_time = local.runtime == "docker" ? "10s" : "1s"
            auto_revert      = true
          }

          group "web" {
            count = ${parameters.replicas}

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
outputs:
  job: ${web.name}
  namespace: ${web.namespace}
  service: ${stackhand.slug}
