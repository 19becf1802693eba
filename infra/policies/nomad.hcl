# For a worker whose stacks manage jobs and variables in these namespaces.
namespace "apps-*" {
  # list-jobs is for noticing drift at once, for stopping what a periodic or parameterized job has started,
  # and for "stackhand import".
  # dispatch-job is for "stackhand dispatch", and alloc-lifecycle for a "stackhand restart" that is done in place.
  capabilities = ["read-job", "submit-job", "list-jobs", "dispatch-job", "alloc-lifecycle"]

  # Leave this out if no stack has a nomad:Variable.
  variables {
    path "*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}
