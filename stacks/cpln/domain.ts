import { shapeOf } from '../../core/input/shape.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { isPlainObject } from '../../core/util/json.ts'
import { child } from '../../core/util/paths.ts'
import { changedMeanwhile, errorBody, isRefusal, type ReadApi, Refusal, route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { defineResource, type WriteContext } from '../provider/resource.ts'
import { withStandIns } from '../provider/stand-ins.ts'
import { Secret } from '../provider/values.ts'
import { withGvcAlias } from './domain/records.ts'
import { type Inputs, inputs, outputs, routeKey } from './domain/schema.ts'
import {
  declaredRoutes,
  isSystemTag,
  normalizeDomain,
  otherDifferences,
  othersRoutes,
  routeTakenFromOthers,
  routeTitle,
} from './domain/view.ts'
import { inputsOf, outputsOf, toWirePort, usualMode, type WireDomain } from './domain/wire.ts'

/** How long a write is tried again while it collides with others'. */
const COLLISIONS_MS = 30_000
/** How long to wait for the DNS records, which come a moment after the domain. */
const RECORDS_MS = 15_000
/** Control Plane's answer to a write may be as empty as a gateway's, so one that does not show by then is lost. */
const SHOWS_MS = 5000

const OWN_NOT_FOUND = /"status"\s*:\s*404\b/

const claimFor = claimsById('domain', (name) => `the Control Plane domain "${name}"`)

export const domain = defineResource({
  type: 'cpln:index/domain:Domain',
  description: 'A domain. A write does not wait for DNS or for a certificate. Import ID: its name.',
  inputs,
  outputs,
  identity: { kind: 'named', locate: async ({ name }) => ({ id: name }) },
  fields: {
    stable: ['cplnId', 'selfLink'],
    secretOutputs: ['statuses'],
    withDefaults: (given, before) => ({ ...given, spec: withDnsMode(given.spec, before) }),
  },
  claims: ({ id }) => [claimFor(id)],

  async read({ id, inputs: declared }, { api }) {
    const live = await findDomain(api, id)
    if (!live) return undefined
    const warning = ['warning', 'errored'].includes(live.status?.status ?? '') ? live.status?.warning : undefined
    const { domain: completed, gap } = await withGvcAlias(api, live)
    return {
      inputs: inputsOf(live),
      outputs: outputsOf(completed, api.settings.org ?? ''),
      objects: [{ claim: claimFor(id), mark: live.id, importIds: [id] }],
      raw: { domain: live, declared },
      remark: warning ? `Control Plane warns: ${warning}` : gap,
    }
  },

  async write({ desired: { inputs: wanted }, found, earlier }, context) {
    if (found) await update(wanted, earlier?.inputs ?? wanted, found.raw.domain, context)
    else await create(wanted, context)
    return { pending: { isNew: !found } }
  },
  async remove({ instance: { id, inputs: declared }, live }, context) {
    const { api, waitFor } = context
    const theirs = live.inputs.spec.ports.flatMap((port) =>
      othersRoutes(port, declared).map((one) => routeTitle(port, one)),
    )
    if (theirs.length > 0) {
      const message = `${claimFor(id).title} has routes that others added (${theirs.join(', ')})`
      throw new StackhandError('in_use', `${message}; remove or declare them first, or release the domain`)
    }
    await despiteCollisions(id, async () => (await findDomain(api, id)) && api.delete(pathOf(api, id)), context)
    const until = Date.now() + SHOWS_MS
    const isGone = await waitFor(`${claimFor(id).title} to go`, async () => {
      if (!(await findDomain(api, id))) return true
      return Date.now() >= until ? false : undefined
    })
    if (!isGone) throw lostWrite(`${claimFor(id).title} is still there`)
  },

  diff: {
    normalize: (wanted, live, before) => normalizeDomain(wanted, live.inputs, before),
    compare: async (wanted, live) => otherDifferences(wanted, live.inputs),
  },
  lifecycle: {
    async awaitReady({ id }, pending, { api, note, waitFor }) {
      const since = Date.now()
      const until = since + (pending.isNew ? RECORDS_MS : 0)
      const written = await waitFor(
        `${claimFor(id).title} to appear`,
        async () => {
          const now = await findDomain(api, id)
          if (!now) return Date.now() >= since + SHOWS_MS ? 'missing' : undefined
          return now.status?.dnsConfig?.length || Date.now() >= until ? now : undefined
        },
        '1m',
      )
      if (written === 'missing') throw lostWrite(`${claimFor(id).title} is not there`)
      if (written.status?.warning) note(`Control Plane warns: ${written.status.warning}`)
      const { gap } = await withGvcAlias(api, written)
      if (gap) note(gap)
      return {}
    },
  },
  policy: {
    async review(given, live) {
      if (!live || given.name !== live.inputs.name) return []
      const taken = routeTakenFromOthers(withStandIns(shapeOf(inputs), given) as Inputs, live.inputs, live.raw.declared)
      if (!taken) return []
      const advice = 'to take it over, first declare it exactly as it is'
      throw new StackhandError('already_exists', `someone else has added the route ${taken}; ${advice}`)
    },
  },
})

function lostWrite(finding: string): StackhandError {
  const message = `a write to Control Plane was answered with success, but ${finding}`
  return new StackhandError('target_unreachable', `${message}; a gateway may have answered in its place`)
}

/** Another mode needs other DNS records, so a domain that serves a GVC changes it only when it is told to. */
function withDnsMode(spec: unknown, before: Inputs | undefined): unknown {
  if (spec instanceof Secret) return new Secret(withDnsMode(spec.value, before))
  if (!isPlainObject(spec) || spec.dnsMode !== undefined) return spec
  return { ...spec, dnsMode: spec.gvcLink && before?.spec.gvcLink ? before.spec.dnsMode : usualMode(spec) }
}

function pathOf({ settings }: ReadApi, name?: string): string {
  return route`/org/${settings.org ?? ''}/domain` + (name === undefined ? '' : route`/${name}`)
}

/** A wrong organization or endpoint, or a gateway, gives a 404 too, so the list has to agree. */
async function findDomain(api: ReadApi, name: string): Promise<WireDomain | undefined> {
  const found = await api.find<WireDomain>(pathOf(api, name), {}, /^/)
  if (found) return found
  const { items, links } = await api.get<{ items: WireDomain[]; links?: WireDomain['links'] }>(pathOf(api))
  const isListed = items.some((one) => one.name === name)
  if (!isListed && !links?.some(({ rel }) => rel === 'next')) return undefined
  // It has been made just now, or may be on a later page. There, only a 404 in Control Plane's own form counts.
  const again = await api.find<WireDomain>(pathOf(api, name), {}, isListed ? /^/ : OWN_NOT_FOUND)
  if (again || !isListed) return again
  throw new StackhandError(
    'target_unreachable',
    `Control Plane lists the domain "${name}", but asking for it gives 404`,
  )
}

async function create(wanted: Inputs, { api }: WriteContext): Promise<void> {
  const { name, description, tags, spec } = wanted
  const ports = spec.ports.map((port) => toWirePort(port, []))
  const body = { kind: 'domain', name, description: description?.trim() || name, tags, spec: { ...spec, ports } }
  await api.send({ method: 'POST', path: pathOf(api), body }).catch((error) => {
    const { code, details } = error instanceof Refusal ? errorBody(error.body) : {}
    const proofs = child(details, 'ownershipConfig')
    if (code !== 'must_prove_ownership' || !Array.isArray(proofs)) throw error
    const records = proofs.map(({ host, type, value }) => `${host} ${type} "${value}"`).join('; ')
    const message = `Control Plane wants proof that "${name}" is yours. Add one of these DNS records, and apply again: ${records}`
    throw new StackhandError('target_rejected', message)
  })
}

/** The spec can only be replaced whole, so the routes that others have added are sent back with ours. */
async function update(wanted: Inputs, before: Inputs, first: WireDomain, context: WriteContext): Promise<void> {
  const { api } = context
  const { name, description, tags, spec } = wanted
  let known: WireDomain | undefined = first
  async function attempt(): Promise<void> {
    const live = known ?? (await findDomain(api, name))
    known = undefined
    if (live?.id !== first.id) throw changedMeanwhile(claimFor(name).title)
    const theirs = new Map(
      (live.spec?.ports ?? []).map(({ number = 443, routes = [] }) => {
        const ours = declaredRoutes(number, wanted, before)
        return [number, routes.filter((one) => !ours.has(routeKey(one)))]
      }),
    )
    const [lost] =
      [...theirs].find(([number, routes]) => routes.length > 0 && !spec.ports.some((port) => port.number === number)) ??
      []
    if (lost !== undefined) {
      throw new StackhandError(
        'in_use',
        `port ${lost} of "${name}" has routes that others added; remove them first, or keep the port`,
      )
    }
    const systemTags = Object.entries(live.tags ?? {}).filter(([tag]) => isSystemTag(tag, wanted, before))
    const body = {
      name,
      version: live.version,
      description: description?.trim() || name,
      '$replace/tags': { ...Object.fromEntries(systemTags), ...tags },
      '$replace/spec': { ...spec, ports: spec.ports.map((port) => toWirePort(port, theirs.get(port.number) ?? [])) },
    }
    await api.send({ method: 'PATCH', path: pathOf(api, name), body })
  }
  await despiteCollisions(name, attempt, context)
}

async function despiteCollisions(
  name: string,
  write: () => Promise<unknown>,
  { waitFor }: WriteContext,
): Promise<void> {
  const until = Date.now() + COLLISIONS_MS
  await waitFor(`others to finish with ${claimFor(name).title}`, () =>
    write().then(
      () => true,
      (error) => (isRefusal(error, 409) && Date.now() < until ? undefined : Promise.reject(error)),
    ),
  )
}
