import type { Difference } from '../../../core/model/record.ts'
import { filterValues, isPlainObject, mapValues, sameJson, unique } from '../../../core/util/json.ts'
import { type Inputs, type Listener, type Route, routeKey, type Spec } from './schema.ts'

const DEFAULT_CIPHERS = [
  ...['ECDSA', 'RSA'].flatMap((key) =>
    ['AES256-GCM-SHA384', 'AES128-GCM-SHA256', 'CHACHA20-POLY1305'].map((cipher) => `ECDHE-${key}-${cipher}`),
  ),
  'AES256-GCM-SHA384',
  'AES128-GCM-SHA256',
].sort()

/** Tags that the service and its tools keep for themselves. */
const SYSTEM_TAG =
  /^cpln\/(managedByTerraform$|terraformProviderVersion$|deployTimestamp|aws|azure|docker|gcp|tls|city|continent|country|state)/

export function isSystemTag(name: string, ...declared: Inputs[]): boolean {
  return SYSTEM_TAG.test(name) && !declared.some(({ tags }) => Object.hasOwn(tags, name))
}

/** The routes of a port that any of these inputs declare. */
export function declaredRoutes(number: number | undefined, ...declared: Inputs[]): Set<string> {
  const ports = declared.flatMap(({ spec }) => spec.ports.filter((port) => port.number === number))
  return new Set(ports.flatMap(({ routes }) => routes.map(routeKey)))
}

export function othersRoutes({ number, routes }: Listener, declared: Inputs): Route[] {
  const ours = declaredRoutes(number, declared)
  return routes.filter((route) => !ours.has(routeKey(route)))
}

export function routeTitle({ number }: Listener, { prefix = '/', regex }: Route): string {
  return `"${regex ?? prefix}" on port ${number}`
}

/** A route that `wanted` declares anew and would change, though someone else has added it. */
export function routeTakenFromOthers(wanted: Inputs, live: Inputs, before: Inputs): string | undefined {
  const taken = normalizeDomain(wanted, live, before).spec.ports.flatMap((port) =>
    othersRoutes(port, before).flatMap((theirs) => {
      const ours = portOf(wanted, port.number)?.routes.find((one) => routeKey(one) === routeKey(theirs))
      return sameJson(ours, theirs) ? [] : routeTitle(port, theirs)
    }),
  )
  return taken[0]
}

export function normalizeDomain(wanted: Inputs, live: Inputs, before: Inputs): Inputs {
  const ports = live.spec.ports.map((port) => {
    const ours = declaredRoutes(port.number, wanted, before)
    const routes = port.routes.filter((route) => ours.has(routeKey(route)))
    return normalizePort(portOf(wanted, port.number), { ...port, routes })
  })
  const description = wanted.description?.trim() || wanted.name
  const namesChallenge = wanted.spec.certChallengeType ?? before.spec.certChallengeType ?? unusualChallenge(live.spec)
  return {
    name: live.name,
    description: (live.description || live.name) === description ? wanted.description : live.description,
    tags: filterValues(live.tags, (_, name) => !isSystemTag(name, wanted, before)),
    spec: withLinksOf(wanted, {
      ...live.spec,
      certChallengeType: namesChallenge && live.spec.certChallengeType,
      ports,
    }),
  }
}

/** One that the service would not pick by itself: `http01` is its default wherever that can work. */
function unusualChallenge({ certChallengeType, dnsMode, gvcLink, workloadLink }: Spec): 'dns01' | undefined {
  return certChallengeType === 'dns01' && dnsMode === 'cname' && !gvcLink && !workloadLink ? 'dns01' : undefined
}

/** What a comparison of the inputs overlooks: the order of regex routes, and blocks that count by being there. */
export function otherDifferences(wanted: Inputs, live: Inputs): Difference[] {
  return wanted.spec.ports.flatMap((port, index) => {
    const now = portOf(live, port.number)
    if (!now) return []
    const order = ({ routes }: Listener, other: Listener): (string | undefined)[] =>
      routes
        .filter((route) => route.regex && other.routes.some((one) => routeKey(one) === routeKey(route)))
        .map(({ regex }) => regex)
    const usesTls = port.protocol !== 'tcp' && now.protocol !== 'tcp'
    const isBare = (block: object | undefined): boolean => block !== undefined && Object.keys(block).length === 0
    const [had, has] = [now.tls?.clientCertificate, port.tls?.clientCertificate]
    return [
      { path: 'routes', from: order(now, port), to: order(port, now) },
      { path: 'cors', from: Boolean(now.cors), to: Boolean(port.cors) },
      ...(usesTls && port.number !== 443 ? [{ path: 'tls', from: Boolean(now.tls), to: Boolean(port.tls) }] : []),
      ...(usesTls && (isBare(had) || isBare(has))
        ? [{ path: 'tls.clientCertificate', from: Boolean(had), to: Boolean(has) }]
        : []),
    ]
      .filter(({ from, to }) => !sameJson(from, to))
      .map((found) => ({ ...found, path: `spec.ports[${index}].${found.path}` }))
  })
}

function portOf({ spec }: Inputs, number: number): Listener | undefined {
  return spec.ports.find((port) => port.number === number)
}

function normalizePort(wanted: Listener | undefined, live: Listener): Listener {
  const { cors, tls } = live
  const spelled = (names: string[], as: string[] = []): string[] =>
    names.flatMap((name) => {
      const written = as.filter((one) => one.toLowerCase() === name.toLowerCase())
      return written.length > 0 ? written : name
    })
  const usualCiphers =
    !wanted?.tls?.cipherSuites.length && sameJson(unique(tls?.cipherSuites ?? []).sort(), DEFAULT_CIPHERS)
  return {
    ...live,
    routes: live.routes.map((route) => {
      const own = wanted?.routes.find((one) => routeKey(one) === routeKey(route))
      return own ? { ...route, prefix: own.prefix } : route
    }),
    cors: cors && {
      ...cors,
      allowHeaders: spelled(cors.allowHeaders, wanted?.cors?.allowHeaders),
      exposeHeaders: spelled(cors.exposeHeaders, wanted?.cors?.exposeHeaders),
    },
    tls: live.protocol === 'tcp' ? wanted?.tls : tls && { ...tls, cipherSuites: usualCiphers ? [] : tls.cipherSuites },
  }
}

/** The service gives `//gvc/G` back as `/org/ORG/gvc/G`, so each link is spelled as its counterpart in `wanted` is. */
function withLinksOf<Value>(wanted: Inputs, value: Value): Value {
  const short = (link: string): string => link.replace(/^\/org\/[^/]+\//, '//')
  const visit = (item: unknown, like: unknown, field = ''): unknown => {
    if (typeof item === 'string') {
      const isSame = field.endsWith('Link') && typeof like === 'string' && [item, short(item)].includes(like)
      return isSame ? like : item
    }
    if (Array.isArray(item)) {
      const keyOf = (one: Record<string, never>): string =>
        field === 'routes' ? routeKey(one) : JSON.stringify([one.number, one.port, short(one.workloadLink ?? '')])
      const others = Array.isArray(like) ? like : []
      return item.map((one) =>
        isPlainObject(one)
          ? visit(
              one,
              others.find((other) => keyOf(other) === keyOf(one as never)),
            )
          : one,
      )
    }
    return isPlainObject(item)
      ? mapValues(item, (inner, key) => visit(inner, isPlainObject(like) ? like[key] : undefined, key))
      : item
  }
  return visit(value, wanted.spec) as Value
}
