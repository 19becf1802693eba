# For the token with which the API starts a worker on demand.
namespace "stackhand" {
  capabilities = ["dispatch-job"]
}
