import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join, resolve } from 'node:path'
import { stringify } from 'yaml'
import { resolveConfig } from '../../core/config/resolve.ts'
import { generateKey } from '../../core/crypto/keyring.ts'
import { parseText } from '../../core/input/parse.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import { generateCallbackSecret } from '../local.ts'
import { type ConfigOption, configPath, environment, KEYS_FILE } from '../settings.ts'
import { print } from '../terminal.ts'

/** Writes a config from the variables that the products' own commands use. Credentials stay where they are. */
export function init(options: ConfigOption & { target: string; force?: boolean }): void {
  const path = configPath(options)
  if (existsSync(path) && !options.force) {
    throw new StackhandError('invalid_config', `${path} exists already; --force writes it anew and keeps the keys`)
  }
  const target = { nomad: nomadBlock(), consul: consulBlock(), kubernetes: kubernetesBlock(), cpln: cplnBlock() }
  if (!Object.values(target).some(Boolean)) {
    const advice = 'Set any, with NOMAD_TOKEN, CONSUL_HTTP_TOKEN or CPLN_TOKEN; or try the sandbox with "stackhand dev"'
    throw new StackhandError(
      'invalid_config',
      `none of NOMAD_ADDR, CONSUL_HTTP_ADDR, KUBECONFIG and CPLN_ORG is set. ${advice}`,
    )
  }
  const text = [
    '# Any value may be { env: NAME } or { file: PATH }. Paths are relative to this file.',
    stringify({
      state: { backend: 'file://.stackhand/state' },
      targets: { [options.target]: { ...target, approval: 'never' } },
    }),
    'callbacks:',
    '  allow: [] # the URLs that requests may name, such as https://ci.example.com/hooks/',
    '',
  ].join('\n')
  resolveConfig({ value: parseText(text).value }, { readFile: () => '', credentials: false })

  const folder = dirname(path)
  mkdirSync(folder, { recursive: true })
  writeFileSync(path, text)
  const keysFile = join(folder, KEYS_FILE)
  const known = environment(options)
  const fresh = Object.entries({ STACKHAND_KEY: generateKey(), STACKHAND_CALLBACK_SECRET: generateCallbackSecret() })
  const missing = fresh.flatMap(([name, value]) => (known[name] ? [] : `${name}=${value}`))
  const wroteKeys = addLines(keysFile, missing, 0o600)
  addLines(join(folder, '.gitignore'), [KEYS_FILE, 'worker.env', '.stackhand/'], 0o644)
  const flag = options.config ? ` --config ${path}` : ''
  print(
    `wrote ${path}`,
    wroteKeys
      ? `wrote keys to ${keysFile}; back it up, as nothing stored can be read without it`
      : 'kept the keys that you have',
    `next: "stackhand doctor${flag}", then "stackhand dev --config ${path}"`,
  )
}

function addLines(file: string, lines: string[], mode: number): boolean {
  const before = existsSync(file) ? readFileSync(file, 'utf8') : ''
  const missing = lines.filter((line) => !before.split(/\r?\n/).includes(line))
  if (missing.length > 0) appendFileSync(file, `${/(^|\n)$/.test(before) ? '' : '\n'}${missing.join('\n')}\n`, { mode })
  return missing.length > 0
}

const value = (name: string): string | undefined => process.env[name] || undefined
const secret = (name: string): Properties | undefined => (value(name) ? { env: name } : undefined)
const file = (name: string): string | undefined => value(name) && resolve(value(name) ?? '')
const isOn = (name: string): boolean => /^(1|t|true)$/i.test(value(name) ?? '')

function nomadBlock(): Properties | undefined {
  if (!value('NOMAD_ADDR')) return undefined
  return {
    address: value('NOMAD_ADDR'),
    secretId: secret('NOMAD_TOKEN'),
    region: value('NOMAD_REGION'),
    skipVerify: isOn('NOMAD_SKIP_VERIFY') || undefined,
    ...transport('NOMAD'),
  }
}

function consulBlock(): Properties | undefined {
  if (!value('CONSUL_HTTP_ADDR')) return undefined
  const tokenFile = file('CONSUL_HTTP_TOKEN_FILE')
  return {
    address: value('CONSUL_HTTP_ADDR'),
    scheme: isOn('CONSUL_HTTP_SSL') ? 'https' : undefined,
    token: tokenFile ? { file: tokenFile } : secret('CONSUL_HTTP_TOKEN'),
    namespace: value('CONSUL_NAMESPACE'),
    insecureHttps: /^(0|f|false)$/i.test(value('CONSUL_HTTP_SSL_VERIFY') ?? '') || undefined,
    ...transport('CONSUL'),
  }
}

function kubernetesBlock(): Properties | undefined {
  const [first] = value('KUBECONFIG')?.split(delimiter).filter(Boolean) ?? []
  return first ? { kubeconfig: resolve(first), approveSigners: [] } : undefined
}

function cplnBlock(): Properties | undefined {
  if (!value('CPLN_ORG')) return undefined
  return { org: value('CPLN_ORG'), token: { env: 'CPLN_TOKEN' }, endpoint: value('CPLN_ENDPOINT') }
}

function transport(product: string): Properties {
  return {
    httpAuth: secret(`${product}_HTTP_AUTH`),
    tlsServerName: value(`${product}_TLS_SERVER_NAME`),
    caFile: file(`${product}_CACERT`),
    caPath: file(`${product}_CAPATH`),
    certFile: file(`${product}_CLIENT_CERT`),
    keyFile: file(`${product}_CLIENT_KEY`),
  }
}
