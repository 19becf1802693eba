variable "namespace" { type = string }
variable "count" { type = number }
variable "image" { type = string }
variable "program" { type = string }
variable "user" { type = string }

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

      # A state folder beside the config would be lost with the task.
      template {
        destination = "secrets/stackhand.yaml"
        data        = <<-EOT
          {{- with nomadVar "nomad/jobs/${local.id}" -}}
          {{- if not (.config.Value | regexMatch `(?m)^[^#\n]*backend"?:\s*["']?(s3://|file:///|\{)`) -}}
          {{ sprig_fail "state.backend must be an s3:// URL, or the absolute path of a shared folder" }}
          {{- end -}}
          {{ .config }}
          {{- end }}
        EOT
      }

      template {
        destination = "secrets/stackhand.env"
        data        = "{{ with nomadVar \"nomad/jobs/${local.id}\" }}{{ .env }}{{ end }}"
      }

      resources {
        cpu    = local.is_api ? 200 : 1000
        memory = local.is_api ? 256 : 1536
      }
    }
  }
}
