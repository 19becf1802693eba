variable "namespace" { type = string }
variable "count" { type = number }
variable "image" { type = string }
variable "program" { type = string }
variable "user" { type = string }
variable "env_digest" { type = string }

variable "config" {
  type = string
  validation {
    # A state folder beside the config would be lost with the task.
    condition = try(
      substr(yamldecode(var.config).state.backend, 0, 5) == "s3://" ||
      substr(yamldecode(var.config).state.backend, 0, 8) == "file:///",
      false,
    )
    error_message = "In stackhand.yaml, state.backend must be an s3:// URL, or file:/// and a folder that all workers share."
  }
}

variable "role" {
  type = string
  validation {
    condition     = contains(["api", "resident", "on-demand"], var.role)
    error_message = "The mode must be resident or on-demand."
  }
}

locals {
  id        = "stackhand-${var.role}"
  is_api    = var.role == "api"
  on_demand = var.role == "on-demand"
  in_docker = var.program == ""

  listen = ["--port", "$${NOMAD_PORT_http}", "--host", local.in_docker ? "0.0.0.0" : "$${NOMAD_IP_http}"]
  args = concat(
    [local.is_api ? "serve" : "worker", "--config", "$${NOMAD_SECRETS_DIR}/stackhand.yaml"],
    local.on_demand ? ["--drain"] : local.listen,
  )
}

job "stackhand" {
  id        = local.id
  name      = local.id
  namespace = var.namespace
  type      = local.on_demand ? "batch" : "service"

  dynamic "parameterized" {
    for_each = local.on_demand ? [1] : []
    content {}
  }

  group "main" {
    count = local.on_demand ? 1 : var.count

    network {
      port "http" {}
    }

    dynamic "update" {
      for_each = local.on_demand ? [] : [1]
      content {
        min_healthy_time = "2s"
        auto_revert      = true
        # The first task that does not get ready fails the deployment, which would otherwise take ten minutes.
        progress_deadline = "0s"
      }
    }

    dynamic "service" {
      for_each = local.on_demand ? [] : [1]
      content {
        provider = "nomad"
        name     = local.id
        port     = "http"
        check {
          type     = "http"
          path     = "/readyz"
          interval = "2s"
          timeout  = "3s"
        }
      }
    }

    task "stackhand" {
      driver = local.in_docker ? "docker" : "raw_exec"
      user   = var.user

      # Twice limits.shutdown, so that a worker can finish its changes or hand them back.
      kill_timeout = "30s"

      dynamic "config" {
        for_each = local.in_docker ? [1] : []
        content {
          image    = var.image
          args     = local.args
          ports    = ["http"]
          cap_drop = ["all"]
        }
      }

      dynamic "config" {
        for_each = local.in_docker ? [] : [1]
        content {
          command = var.program
          args    = local.args
        }
      }

      # The other delimiters leave a "{{" in the config alone.
      template {
        destination     = "secrets/stackhand.yaml"
        data            = var.config
        left_delimiter  = "<<nomad-template"
        right_delimiter = "nomad-template>>"
      }

      # New secrets come by a rolling deployment, through the digest. A restart would stop every task at once.
      meta {
        env_digest = var.env_digest
      }

      template {
        destination = "secrets/stackhand.env"
        data        = "{{ with nomadVar \"nomad/jobs/${local.id}\" }}{{ .env }}{{ end }}"
        change_mode = "noop"
      }

      resources {
        cpu    = local.is_api ? 200 : 1000
        memory = local.is_api ? 256 : 1536
      }
    }
  }
}
