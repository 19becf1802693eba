import { Access } from '../../core/access/access.ts'
import { describeNeed } from '../../core/access/approvals.ts'
import { Problems } from '../../core/input/problems.ts'
import { evaluatePolicy } from '../../core/model/policy.ts'
import { printable } from '../../core/render/text.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { watchFacts } from '../../services/drift/silence.ts'
import { intentOf } from '../../services/requests/intent.ts'
import { policyFacts } from '../../services/requests/policy.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { analyzeDocument } from '../../stacks/document/analyze.ts'
import { factsOf } from '../../stacks/provider/facts.ts'
import { packageOf, type ReadContext, type Resource } from '../../stacks/provider/resource.ts'
import type { Target } from '../../workers/providers/target.ts'
import { localRegistry } from '../registry.ts'
import { loadRequest } from '../request-file.ts'
import { type ConfigOption, loadConfig, pickTarget } from '../settings.ts'
import { openTarget } from '../target.ts'
import { EXIT, paint, print, printJson } from '../terminal.ts'

interface TestOptions extends ConfigOption {
  target?: string
  stack?: string
  as?: string
  channel?: string
  json?: boolean
}

/** Tries the local config's rules on a file, as if it made a new stack. Only a job in HCL needs its target, to be parsed. */
export async function testPolicy(file: string, options: TestOptions): Promise<void> {
  const { config } = loadConfig(options, false)
  const { request: body, lineOf } = loadRequest(file, { fields: { stack: options.stack, target: options.target } })
  const [problems, registry] = [new Problems(lineOf), await localRegistry(options)]
  const { request } = validateRequest(registry, body, problems)
  const target = pickTarget(config, request.target)
  const place = { stack: request.stack, target }
  const access = new Access({ name: options.as ?? 'anyone', roles: [] }, config)
  const tester = new Access({ name: access.name, roles: ['admin'] }, config)
  const intent =
    (request.document ?? request.template?.name) &&
    intentOf(registry, { ...request, target }, undefined, { access: tester, place, config }, problems)
  problems.throwIfAny()
  if (!intent)
    throw new StackhandError('invalid_document', 'rules can be tried only on a file with "resources" or a "template"')

  let clients: Target | undefined
  const contextFor = (resource: Resource): ReadContext => ({
    get api() {
      clients ??= openTarget(options, target)
      return clients.connection(packageOf(resource)).client
    },
    once: (_key, make) => make(),
    waitFor: () => Promise.reject(new Error('nothing is waited for here')),
  })
  const seen = analyzeDocument(registry, intent.document, request.stack, problems, { echoInputs: true }).resources.map(
    ({ node, inputs }) => factsOf(node.resource, { name: node.name, op: 'create', inputs }, contextFor(node.resource)),
  )
  const resources = await Promise.all(seen).finally(() => clients?.close())
  const changes = resources.map(({ name, type, properties }) => ({
    op: 'create',
    type,
    name,
    kept: false,
    paths: Object.keys(properties),
  }))
  const plan = { ...watchFacts([{ path: 'drift', to: request.drift }], config, target), changes }
  const facts = policyFacts(
    { access, place, config },
    { action: 'apply', channel: options.channel ?? 'api', template: intent.template?.name, resources, plan },
  )
  const results = config.policy.map((rule) => ({ rule: rule.name, ...evaluatePolicy([rule], facts) }))

  const unknown = resources.filter(({ known }) => !known).map((one) => one.name)
  if (options.json) printJson({ results, unknown })
  else {
    for (const { rule, denials, needs } of results) {
      if (denials.length > 0) print(`${paint('removed', 'deny')} ${printable(denials.join())}`)
      else if (needs.length > 0) print(`${paint('changed', 'wait')} ${printable(needs.map(describeNeed).join())}`)
      else print(`${paint('added', 'pass')} ${printable(rule)}`)
    }
    if (results.length === 0) print('the config has no rule under "policy"')
    if (unknown.length > 0)
      print(printable(`note: ${unknown.join(', ')} would be judged again once all values are known`))
  }
  if (results.some(({ denials }) => denials.length > 0)) process.exitCode = EXIT.failed
  else if (results.some(({ needs }) => needs.length > 0)) process.exitCode = EXIT.awaitsApproval
}
