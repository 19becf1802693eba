import { suggest } from '../../core/input/suggest.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { aclPolicy } from '../../stacks/nomad/acl-policy.ts'
import { namespace } from '../../stacks/nomad/namespace.ts'
import { existing, isRefusal, type ReadApi, route } from '../../stacks/provider/api.ts'
import type { ReadContext, Resource } from '../../stacks/provider/resource.ts'
import { forEachConcurrently } from '../bulk.ts'
import { asWritten, type Discovery, imported, type SecretHandling, validName } from './draft.ts'
import { secretRefusal, secretsIn } from './secrets.ts'

interface Policy {
  Name: string
  RulesJSON?: { Namespaces?: { Name: string }[] | null } | null
  JobACL?: { Namespace: string } | null
}

/** Those that are wanted, which have to exist, or else all. */
export async function namespaceNames(api: ReadApi, wanted: string[] | undefined): Promise<string[]> {
  const known = (await api.list<{ Name: string }>('/v1/namespaces')).map(({ Name }) => Name)
  const missing = wanted?.find((name) => !known.includes(name))
  if (missing === undefined) return [...new Set(wanted ?? known)]
  throw new StackhandError('not_found', `the target's token sees no namespace "${missing}"${suggest(missing, known)}`)
}

export function findNamespace(context: ReadContext, name: string, secrets: SecretHandling): Discovery {
  return findByName(context, namespace, 'Namespace', name, secrets)
}

/** The policies that name one of the namespaces, or else all. Each gets its own stack, as it may name several. */
export async function findPolicies(
  context: ReadContext,
  namespaces: string[] | undefined,
  secrets: SecretHandling,
  warn: (message: string) => void,
): Promise<Discovery[]> {
  const { api } = context
  const self = await api.get<{ Type: string; AccessorID: string } | null>('/v1/acl/token/self').catch((error) => {
    return isRefusal(error, /ACL support disabled/) ? { Type: '', AccessorID: 'acls-disabled' } : Promise.reject(error)
  })
  if (self?.AccessorID === 'acls-disabled') return []
  if (self?.Type !== 'management') {
    warn("policies are left out: only a management token can manage them, and the target's is not one")
    return []
  }
  const names: string[] = []
  await forEachConcurrently(await api.list<Policy>('/v1/acl/policies'), async ({ Name }) => {
    const policy = await api.find<Policy>(route`/v1/acl/policy/${Name}`)
    const named = [policy?.JobACL?.Namespace, ...(policy?.RulesJSON?.Namespaces ?? []).map((rule) => rule.Name)]
    if (!namespaces || namespaces.some((one) => named.includes(one))) names.push(Name)
  })
  return names.sort().map((name) => findByName(context, aclPolicy, 'AclPolicy', name, secrets))
}

function findByName(
  context: ReadContext,
  resource: Resource,
  type: string,
  id: string,
  secrets: SecretHandling,
): Discovery {
  const word = type === 'Namespace' ? 'namespace' : 'policy'
  return {
    // No namespace has a "_" in its name, so no job's stack can have this one.
    stack: validName(`nomad_${word}.${id}`),
    async draft() {
      const { inputs } = existing(await resource.read({ id, inputs: {}, outputs: {} }, context), `${word} "${id}"`)
      const places = secrets === 'plain' ? [] : secretsIn(inputs).map(({ place }) => place)
      if (places.length > 0) throw secretRefusal(places, '--secrets plain')
      return { resources: { [word]: imported(`nomad:${type}`, id, asWritten(inputs)) }, notes: [] }
    },
  }
}
