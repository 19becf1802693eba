variable "namespace" { type = string }
variable "replicas" { type = number }

job "web" {
  namespace = var.namespace

  group "web" {
    count = var.replicas
    update { min_healthy_time = "1s" }

    # Stands in for a real server, so that the example needs no container runtime.
    task "server" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["86400"]
      }
    }
  }
}
