/** A resource with one instance, as a state of format 4 has it. `more` adds to the instance, and `outer` to the resource. */
export function instance(address, attributes, more = {}, outer = {}) {
  const [type, name] = address.split('.')
  const provider = `provider["registry.terraform.io/hashicorp/${type.split('_')[0]}"]`
  return { mode: 'managed', type, name, provider, instances: [{ schema_version: 0, attributes, ...more }], ...outer }
}

export const stateOf = (...resources) => JSON.stringify({ version: 4, lineage: '0123456789', outputs: {}, resources })
