import { expect } from 'vitest'
import { always } from './kinds.ts'

/** Consul 1.7 has only this kind of auth method. It reads the token's form, and calls the host only at a login. */
export const kubernetesLogin = (Host, CACert) => ({
  CACert,
  Host,
  ServiceAccountJWT: ['{"alg":"HS256"}', '{}', 'unsigned']
    .map((part) => Buffer.from(part).toString('base64url'))
    .join('.'),
})

export function consulTypes(consul, method, login) {
  const defaults = (Protocol) => JSON.stringify({ Protocol })
  const described = { edit: { Description: 'by hand' }, driftsIn: 'description' }
  return {
    consul_config_entry: {
      named: 'name',
      base: { kind: 'service-defaults' },
      at: ({ name }) => `/v1/config/service-defaults/${name}`,
      put: (_, { Kind, Name, Protocol }) => consul.put('/v1/config', { Kind, Name, Protocol }),
      fields: {
        config_json: { ...always(defaults('http'), defaults('grpc')), read: ({ Protocol }) => defaults(Protocol) },
      },
      edit: { Protocol: 'tcp' },
      driftsIn: 'config_json',
      conformance: {
        importId: (_, { kind, name }) => `${kind}/${name}`,
        got: { id: expect.stringMatching('^service-defaults/') },
      },
    },
    consul_intention: {
      ...described,
      named: 'destination_name',
      renamingReplaces: true,
      at: (_, id) => `/v1/connect/intentions/${id}`,
      fields: { action: ['allow', 'deny'] },
      leaves: ['datacenter', 'destination_namespace', 'source_namespace'],
    },
    consul_acl_auth_method: {
      ...described,
      named: 'name',
      base: { type: 'kubernetes', config_json: JSON.stringify(login) },
      at: ({ name }) => `/v1/acl/auth-method/${name}`,
      conformance: { importId: (_, { name }) => name, got: { id: expect.stringMatching('^f-') } },
      leaves: ['config', 'display_name', 'max_token_ttl', 'namespace_rule', 'token_locality'],
    },
    consul_acl_binding_rule: {
      ...described,
      named: 'bind_name',
      base: { auth_method: method, bind_type: 'role' },
      at: (_, id) => `/v1/acl/binding-rule/${id}`,
      fields: { selector: ['serviceaccount.name==a', 'serviceaccount.name==b'] },
      leaves: ['bind_vars'],
    },
  }
}
