/** A `consul:Keys` whose keys go when it does. */
export const keys = (values, options?) => ({
  type: 'consul:Keys',
  properties: { keys: Object.entries(values).map(([path, value]) => ({ path, value, delete: true })) },
  options,
})

export const prefix = (pathPrefix, subkeys, options?) => ({
  type: 'consul:KeyPrefix',
  properties: { pathPrefix, subkeys },
  options,
})

export const namespace = (properties, options?) => ({ type: 'nomad:Namespace', properties, options })

export const token = (properties = {}, options?) => ({
  type: 'nomad:AclToken',
  properties: { type: 'client', policies: ['any'], ...properties },
  options,
})

export const job = (jobspec, properties = {}, options?) => ({
  type: 'nomad:Job',
  properties: { jobspec, ...properties },
  options,
})

export function jobFile(id, parts = {}) {
  const { top = '', group = '', task = '', count = 1, script = 'exec sleep 600', update = '', type = 'service' } = parts
  // A task that is to fail needs longer, or a busy Nomad takes it for healthy before it sees the exit.
  const { healthyAfter = '500ms' } = parts
  return `job "${id}" {
  type = "${type}"
  ${top}
  group "main" {
    count = ${count}
    ${type === 'service' ? `update {\n min_healthy_time = "${healthyAfter}"\n ${update}\n }` : ''}
    restart { attempts = 0 }
    reschedule {
      attempts  = 0
      unlimited = false
    }
    ${group}
    task "work" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", ${JSON.stringify(script)}]
      }
      resources {
        cpu    = 20
        memory = 32
      }
      ${task}
    }
  }
}
`
}

/** A record's changes as `op name`, in a fixed order. */
export const ops = ({ changes }) => changes.map(({ op, name }) => `${op} ${name}`).sort()
