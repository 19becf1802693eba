import { describe, expect, test } from 'vitest'
import { allowedBy } from '../../core/config/allow-list.ts'
import { resolveConfig } from '../../core/config/resolve.ts'
import { decodeText } from '../../core/input/decode.ts'
import { parseText } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { problemsOf } from '../support/analysis.ts'

const check = (text) =>
  problemsOf(() => {
    const { value, lineOf } = parseText(text)
    const problems = new Problems(lineOf)
    validateRequest(BUILT_IN, value, problems)
    problems.throwIfAny()
  })

const resource = (lines) => `stack: s\nresources:\n  r:\n${lines.replace(/^/gm, '    ')}`
const variable = (value) => `stack: s\nresources: {}\nvariables:\n  list: [a]\n  v: ${value}`

describe('a bad request names the line, the path and the fix', () => {
  test.each([
    [
      resource('type: nomad:Namespce'),
      'line 4: resources.r.type: unknown type "nomad:Namespce"; did you mean "nomad:Namespace"?',
    ],
    [resource('type: consul:Job'), 'did you mean "nomad:Job"?'],
    [
      resource('type: nomad:Namespace\nproperties:\n  descripton: x'),
      'line 6: resources.r.properties.descripton: unknown property "descripton"; did you mean "description"?',
    ],
    [resource('type: consul:KeyPrefix\nproperties: { pathPrefix: a/, sub_keys: {} }'), 'did you mean "subkeys"?'],
    [resource('type: nomad:Job'), 'line 3: resources.r.properties.jobspec: is required'],
    [
      resource('type: consul:Keys\nproperties:\n  keys:\n    - path: a\n      flags: lots'),
      'line 8: resources.r.properties.keys[0].flags: must be a whole number, not text',
    ],
    [resource('type: consul:Keys\nproperties: { keys: [{ path: a }, { path: a }] }'), 'keys[1].path: is listed twice'],
    [resource('type: consul:Keys\nproperties: { keys: [{ path: a/../b }] }'), 'keys[0].path: cannot start with'],
    [resource('type: consul:Keys\nproperties: { keys: [{ path: { fn::secret: a } }] }'), 'cannot be secret'],
    [resource('type: consul:Keys\nproperties: { token: abc }'), 'a request carries no credentials'],
    [resource('type: nomad:AclToken\nproperties: { type: clint, policies: [a] }'), 'did you mean "client"?'],
    [resource('type: nomad:AclToken\nproperties: { type: client }'), 'a client token needs a policy or a role'],
    [resource('type: nomad:Job\nproperties: { jobspec: x, hcl2: { allowFs: true } }'), 'hcl2.allowFs: is refused'],
    [resource('type: nomad:Namespace\noptions: { protekt: true }'), 'did you mean "protect"?'],
    [resource('type: nomad:Namespace\noptions: { ignoreChanges: [descriptin] }'), 'did you mean "description"?'],
    [resource('type: nomad:Namespace\noptions: { dependsOn: [nobody] }'), 'options.dependsOn[0]: must be a resource'],
    [resource('type: nomad:Namespace\noptions: { PluginDownloadURL: x }'), 'is refused: the provider is built in'],
    [resource('type: pulumi:providers:nomad'), 'provider resources are refused'],
    [resource('type: nomad:Namespace\nproperties: { name: "${r.name}" }'), 'line 3: resources.r: a cycle: r -> r'],
    [
      `${resource('type: nomad:Namespace')}\noutputs: { o: "\${r.nmae}" }`,
      'line 5: outputs.o: r has no property "nmae"; did you mean "name"?',
    ],
    [`${resource('type: nomad:Namespace')}\n  r: {}`, 'line 5: resources.r: duplicate key "r"'],
    [
      `${resource('type: nomad:Job\nproperties: { jobspec: "${meta.rack}" }')}\nvariables: { meta: 1 }`,
      '"meta" is declared in this document and Nomad uses it too',
    ],
    ['{"stack":"s","stack":"t","resources":{}}', 'duplicate key "stack"'],
    [variable('${lst}'), 'line 5: variables.v: "lst" is not a declared variable or resource; did you mean "list"?'],
    [variable('${list[3]}'), 'list has no item 3'],
    [variable('x${list}'), 'fn::toJSON makes text of it'],
    [variable('${list'), 'must start a reference'],
    [variable('{ fn::jion: ["", []] }'), 'did you mean "fn::join"?'],
    [variable('{ fn::select: [1, "${list}"] }'), 'needs an index within the list'],
    [variable('{ FN::READFILE: /etc/hostname }'), 'the server reads no files'],
    [variable('{ fn::unsecret: x }'), 'a secret stays secret'],
    [variable('{ fn::nomad:getJobb: {} }'), 'did you mean "nomad:getJob"?'],
    [variable('"${w}"\n  w: "${v}"'), 'a cycle: v -> w -> v'],
    [variable('{ a: ${list} }'), 'line 5: not valid YAML or JSON'],
    [variable('!Ref x'), 'YAML tags are not supported'],
    [variable('{ __proto__: 1 }'), '"__proto__" cannot be a key'],
    ['stack: s\nresources:\n\ta: 1', 'line 3: not valid YAML or JSON: indent with spaces, not tabs'],
    ['stack: s\nresources: {}\n---\nstack: t', 'more than one YAML document'],
    ['stack: Shop Web\nresources: {}', 'line 1: stack: must be up to 100 lower-case letters'],
    ['stack: s', 'resources: is required'],
    ['stack: s\naction: aply\nresources: {}', 'did you mean "apply"?'],
    ['stack: s\naction: release\nresources: {}', 'must list the names to release'],
    ['stack: s\ndrift: { schedule: often }', 'drift.schedule: must be a duration such as 5m, a cron line'],
    ['stack: s\ndrift: { schedule: 10ms }', 'drift.schedule: must be from 1s to 366d'],
    ['stack: s\ndrift: { schedule: "61 * * * *" }', 'drift.schedule: is not a cron line'],
    ['stack: s\ndrift: { schedule: "0 0 31 2 *" }', 'drift.schedule: names a day that never comes'],
    ['stack: s\ndrift: { timezone: Berlin }', 'drift.timezone: must be a zone such as Europe/Berlin'],
    ['stack: s\ndrift: { remedate: true }', 'did you mean "remediate"'],
    ['stack: s\naction: check\ndrift: {}', 'drift: goes only with the action apply or plan'],
    [variable('{ 4dabf18193072939515e22adb298388d: x }'), 'a key that is reserved'],
    [resource('type: nomad:Namespace\nproperties: { description: "\\ud83d" }'), 'half of a surrogate pair'],
    ['{"stack":{"toString":1},"resources":{}}', 'stack: must be text, not a map'],
    ['```yaml\nstack: s\n```', 'line 1: not valid YAML or JSON: remove the Markdown fence'],
    ['stack:\u00a0s\nresources: {}', 'line 1: not valid YAML or JSON: this line has a no-break space'],
    [
      resource('type: nomad:Job\nproperties: { jobspec: variable "image", hcl2: { vars: { imgae: x } } }'),
      'hcl2.vars.imgae: the job has no such variable; did you mean "image"?',
    ],
    [
      `${resource('type: nomad:Job\nproperties: { jobspec: "[for i, n in x: ${n}]" }')}\nvariables: { n: 1 }`,
      '"n" is declared in this document and Nomad uses it too',
    ],
    ['- stack: s', 'but this is a list'],
  ])('%#: %j', (text, expected) => {
    expect(check(text)).toEqual([expect.stringContaining(expected)])
  })

  test('all problems come at once', () => {
    expect(check('stack: S\nresorces: {}\nresources:\n  a: { type: x }\n  b: { type: nomad:Job }')).toHaveLength(4)
  })

  test('no problem repeats a secret', () => {
    const texts = [
      '{ fn::secret: "pa${hunter2}" }',
      '{ fn::secret: "hunter2 }',
      '{ fn::fromBase64: { fn::secret: "hunter2!" } }',
      '*hunter2',
    ]
    for (const text of texts) expect(check(variable(text))).toEqual([expect.not.stringContaining('hunter2')])
  })

  test('a document that explodes is refused', () => {
    const doubling = (line) => Array.from({ length: 60 }, (_, n) => line(n + 1, n)).join('\n')
    const start = 'stack: s\nresources: {}\nvariables:\n  v0: &a0 xxxxxxxx\n'
    for (const line of [
      (n, m) => `  v${n}: &a${n} [*a${m}, *a${m}]`,
      (n, m) => `  v${n}: "\${v${m}}\${v${m}}"`,
      (n, m) => `  v${n}: ["\${v${m}}", "\${v${m}}"]`,
    ]) {
      expect(check(start + doubling(line))[0]).toContain('too large')
    }
    expect(check(variable(`${'['.repeat(200)}${']'.repeat(200)}`))[0]).toContain('nested')
    expect(check(`${'['.repeat(20_000)}${']'.repeat(20_000)}`)).toHaveLength(1)
  })
})

describe('files as people save them', () => {
  const clean = 'stack: s\nvariables:\n  text: |\n    ü\n    😀\n'
  const utf16 = (text) => Buffer.from(text, 'utf16le')
  test.each([
    ['a BOM', Buffer.from(`\uFEFF${clean}`)],
    ['CRLF', Buffer.from(clean.replaceAll('\n', '\r\n'))],
    ['UTF-16 from PowerShell', utf16(`\uFEFF${clean.replaceAll('\n', '\r\n')}`)],
    ['big-endian UTF-16', utf16(`\uFEFF${clean}`).swap16()],
    ['markers and comments', Buffer.from(`# note\n---\n${clean}...\n`)],
    ['JSON indented by tabs', Buffer.from(JSON.stringify({ stack: 's', variables: { text: 'ü\n😀\n' } }, null, '\t'))],
    ['JSON with escapes', Buffer.from('{"stack": "s", "variables": {"text": "\\u00fc\\n\\ud83d\\ude00\\n"}}')],
  ])('%s', (_name, bytes) => {
    expect(parseText(decodeText(bytes)).value).toEqual({ stack: 's', variables: { text: 'ü\n😀\n' } })
  })

  test('another encoding is refused, with the line', () => {
    expect(() => decodeText(Buffer.from('a: 1\nb: é', 'latin1'))).toThrow('line 2: the text is not valid UTF-8')
  })

  test.each([
    ['UTF-16 without a BOM', utf16('a: 1\n'), 'line 1: the text holds NUL'],
    ['NUL', Buffer.from('a: 1\nb: "\0"'), 'line 2: the text holds NUL'],
    ['UTF-16 that is cut short', utf16('\uFEFFa: 1\nb').subarray(0, -1), 'line 2: the text is not valid UTF-16LE'],
  ])('%s is refused', (_name, bytes, message) => {
    expect(() => decodeText(bytes)).toThrow(message)
  })

  test('anchors and merge keys', () => {
    const { value } = parseText('a: &x { p: 1, q: 1 }\nb: { <<: [*x, { p: 3, r: 3 }], q: 2 }\n007: *x')
    expect(value).toEqual({ a: { p: 1, q: 1 }, b: { p: 1, q: 2, r: 3 }, '007': { p: 1, q: 1 } })
  })
})

describe('the config', () => {
  const load = (text, credentials = true) =>
    resolveConfig(parseText(text), { env: { TOKEN: 't\n' }, readFile: (path) => `from ${path}\n`, credentials })

  test('takes values from the environment and from files', () => {
    const { targets } = load(
      'targets:\n  a:\n    consul: { address: "h:1", token: { env: TOKEN }, datacenter: { file: dc } }',
    )
    expect(targets.a).toMatchObject({ approval: 'never', consul: { token: 't', datacenter: 'from dc' } })
  })

  test("the API does without a target's credentials", () => {
    const text = 'targets:\n  a:\n    nomad:\n      address: "h:1"\n      secretId: { env: UNSET }'
    expect(problemsOf(() => load(text))).toEqual([
      'line 5: targets.a.nomad.secretId: the environment variable UNSET is not set',
    ])
    expect(Object.keys(load(text, false).targets)).toEqual(['a'])
  })

  test('a notify route needs a known event and an allowed URL', () => {
    const route = (text) => problemsOf(() => load(`targets: { a: {} }\nnotify:\n  - ${text}`))
    expect(route('{ events: [stack.drift], url: "https://x.example" }')).toEqual([
      expect.stringMatching(/must match one of request.awaiting_approval, .*stack.drifted/),
    ])
    expect(route('{ events: ["stack.*"], url: "https://x.example" }')).toEqual([
      'line 3: notify[0].url: is not under any entry of callbacks.allow',
    ])
  })

  test('its mistakes are named', () => {
    expect(
      problemsOf(() => load('targets:\n  a: { aproval: always }\ncallbacks: { allow: ["https://*.example.com"] }')),
    ).toEqual([
      expect.stringContaining('line 2: targets.a.aproval: unknown property "aproval"; did you mean "approval"?'),
      expect.stringContaining('line 3: callbacks.allow[0]: must be an http or https URL'),
    ])
  })
})

test.each([
  ['https://ci.example.com/hooks', true],
  ['https://CI.example.com:443/hooks/a/b?x=1', true],
  ['https://ci.example.com/hooks-other', false],
  ['https://ci.example.com/hooks/../admin', false],
  ['https://ci.example.com/hooks/%2e%2e/admin', false],
  ['https://ci.example.com/hooks/..%2fadmin', false],
  ['https://ci.example.com/hooks/..;/admin', false],
  ['https://ci.example.com.other.example/hooks/a', false],
  ['https://ci.example.com@other.example/hooks/a', false],
  ['https://user@ci.example.com/hooks/a', false],
  ['https://ci.example.com:8443/hooks/a', false],
  ['http://ci.example.com/hooks/a', false],
  ['not a url', false],
])('the allow-list judges the parsed URL: %s', (url, allowed) => {
  expect(allowedBy(['https://ci.example.com/hooks'], url) !== undefined).toBe(allowed)
})
