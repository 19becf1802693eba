import { createPrivateKey } from 'node:crypto'
import type { Problems } from '../input/problems.ts'
import { faultInExpression } from '../model/hook-mapping.ts'
import { NAME, NAME_RULE } from '../model/identity.ts'
import { faultInBody } from '../model/message-body.ts'
import type { Path } from '../util/paths.ts'
import { allowedBy } from './allow-list.ts'
import type { GitHook, Mapping } from './git-hooks.ts'
import { gitHooksOf, type Source, sourcesOf } from './hooks.ts'
import type { Config } from './schema.ts'

type MustExist = (kind: 'target' | 'role', written: unknown, path: Path) => void

/** Finds what `hooks` and `notify` say wrongly. Any part may be a value that was left unresolved. */
export function checkHooks(config: Config, problems: Problems, mustExist: MustExist): void {
  const { hooks, notify, callbacks } = config
  for (const [name, source] of Object.entries(sourcesOf(hooks))) {
    if (!NAME.test(name)) problems.add(['hooks', name], NAME_RULE)
    mustExist('role', source.role, ['hooks', name, 'role'])
    checkSource(source, ['hooks', name], problems)
  }
  const fed = new Set<string>()
  for (const [name, hook] of Object.entries(gitHooksOf(hooks))) {
    checkGitHook(name, hook, problems)
    checkRepositories(name, hook, { targets: Object.keys(config.targets), fed, mustExist }, problems)
  }
  for (const [index, { url, slack, targets, headers, body, secrets }] of Array.isArray(notify)
    ? notify.entries()
    : []) {
    mustExist('target', targets, ['notify', index, 'targets'])
    if (!url === !slack) problems.add(['notify', index], 'needs either "url" or "slack"')
    if (slack && (headers ?? body)) problems.add(['notify', index], '"headers" and "body" go only with "url"')
    const fault = isText(body) && faultInBody(body)
    if (fault) problems.add(['notify', index, 'body'], fault)
    if (secrets && !body) problems.add(['notify', index, 'secrets'], 'are only for a "body" to read')
    if (slack && !hooks.slack) problems.add(['notify', index, 'slack'], 'needs hooks.slack')
    if (typeof url === 'string' && callbacks.allow.every(isText) && !allowedBy(callbacks.allow, url)) {
      problems.add(['notify', index, 'url'], 'is not under any entry of callbacks.allow')
    }
  }
}

function checkSource(source: Source, at: Path, problems: Problems): void {
  if (source.scheme === 'hmac' && !source.hmac) problems.add(at, 'needs "hmac" with the signature\'s "header"')
  if (source.scheme !== 'hmac' && source.hmac) problems.add([...at, 'hmac'], 'goes only with the scheme hmac')
  for (const field of source.scheme === 'standard' ? (['secret', 'previousSecret'] as const) : []) {
    const secret = source[field]
    if (isText(secret) && !/^whsec_([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/.test(secret)) {
      problems.add([...at, field], 'must be "whsec_" and the key in base64')
    }
  }
  for (const field of ['each', 'when', 'key', 'request'] as const) {
    const text = source[field]
    const fault = isText(text) && faultInExpression(field, text)
    if (fault) problems.add([...at, field], fault)
  }
}

function checkGitHook(name: string, { host, app, token, repositories }: GitHook, problems: Problems): void {
  if (!NAME.test(name)) problems.add(['hooks', name], NAME_RULE)
  if (name === 'msg') problems.add(['hooks', name], 'is how the IDs of callbacks begin; pick another name')
  if (!app === !token) problems.add(['hooks', name], 'needs either "app" or "token"')
  if (isText(app?.privateKey) && !isPrivateKey(app.privateKey)) {
    problems.add(['hooks', name, 'app', 'privateKey'], "must be the App's private key in PEM")
  }
  // Only GitLab has groups within groups.
  for (const path of Object.keys(repositories).filter((path) => host !== 'gitlab' && path.split('/').length > 2)) {
    problems.add(['hooks', name, 'repositories', path], 'must be OWNER/NAME')
  }
}

/** `fed` gathers the stacks of all hooks, since two repositories would undo each other's changes to one stack. */
function checkRepositories(
  hook: string,
  { repositories }: GitHook,
  { targets, fed, mustExist }: { targets: string[]; fed: Set<string>; mustExist: MustExist },
  problems: Problems,
): void {
  for (const [name, repository] of Object.entries(repositories)) {
    const at = ['hooks', hook, 'repositories', name]
    for (const field of ['role', 'unmergedRole'] as const) mustExist('role', repository[field], [...at, field])
    for (const list of ['stacks', 'previews'] as const) {
      for (const [index, mapping] of repository[list].entries()) {
        const here = [...at, list, index]
        for (const field of ['role', 'unmergedRole'] as const) mustExist('role', mapping[field], [...here, field])
        mustExist('target', mapping.target, [...here, 'target'])
        if (!mapping.target && targets.length > 1) problems.add(here, `needs a "target": one of ${targets.join(', ')}`)
        if (!isText(mapping.path) || !isText(mapping.stack)) continue
        checkMapping(mapping, list === 'previews', here, problems)
        if (fed.has(mapping.stack)) problems.add([...here, 'stack'], 'is fed by another entry too')
        fed.add(mapping.stack)
      }
    }
  }
}

function checkMapping({ path, stack }: Mapping, isPreview: boolean, at: Path, problems: Problems): void {
  const stars = path.split('*').length - 1
  if (path.split('/').some((step) => ['', '.', '..'].includes(step))) {
    problems.add([...at, 'path'], "must start at the repository's root, as in stacks/shop.yaml")
  }
  if (stars > (isPreview ? 0 : 1)) problems.add([...at, 'path'], `may hold ${isPreview ? 'no' : 'only one'} "*"`)
  const [needed, why] = isPreview
    ? ['{number}', 'so that each pull request has its own']
    : [stars > 0 ? '{name}' : '', 'which stands for what "*" matches']
  if (!stack.includes(needed)) problems.add([...at, 'stack'], `must hold ${needed}, ${why}`)
  else if (!NAME.test(needed ? stack.replaceAll(needed, '1') : stack)) problems.add([...at, 'stack'], NAME_RULE)
}

function isPrivateKey(pem: string): boolean {
  try {
    return createPrivateKey(pem.replaceAll('\\n', '\n')).asymmetricKeyType === 'rsa'
  } catch {
    return false
  }
}

function isText(value: unknown): value is string {
  return typeof value === 'string'
}
